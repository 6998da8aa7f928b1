package cliconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// Reattach is the variable that names providers which a debugger or a test has started.
const Reattach = "TF_REATTACH_PROVIDERS"

// Running says how to reach such a provider. The fields have the variable's names.
type Running struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	Addr            struct{ Network, String string }
}

func parseRunning(text string) (map[string]*Running, error) {
	if text == "" {
		return nil, nil
	}
	var written map[string]Running
	if err := json.Unmarshal([]byte(text), &written); err != nil {
		return nil, err
	}
	all := map[string]*Running{}
	for source, r := range written {
		if !strings.Contains(source, "/") {
			source = "hashicorp/" + source
		}
		p, err := parsePattern(source)
		if err != nil || strings.Contains(source, "*") {
			return nil, fmt.Errorf("%q is not a provider's source address", source)
		}
		// Providers from before protocol 6 give no version.
		r.ProtocolVersion = cmp.Or(r.ProtocolVersion, 5)
		all[strings.Join(p[:], "/")] = &r
	}
	return all, nil
}
