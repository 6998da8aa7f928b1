package host

import (
	"slices"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// noteNeed remembers that the host's stack has read another.
func (h *host) noteNeed(stack string) {
	if !slices.Contains(h.needs, stack) {
		h.needs = append(h.needs, stack)
	}
}

// withNeeds adds to a program's findings the stacks that it has read.
func (h *host) withNeeds(findings []engine.Finding) []engine.Finding {
	findings = slices.Clone(findings)
	for i, finding := range findings {
		reader := h
		if part := h.parts[finding.Folder]; part != nil {
			reader = part
		}
		findings[i].Needs = slices.Concat(finding.Needs, reader.needs)
	}
	return findings
}
