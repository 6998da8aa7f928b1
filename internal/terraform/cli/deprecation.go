package cli

import (
	"errors"
	"slices"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
)

// hiddenDeprecations holds the topics that each value of -deprecation hides.
var hiddenDeprecations = map[string][]string{
	"module:all":   nil,
	"module:local": {config.DeprecatedInPackage},
	"module:none":  {config.DeprecatedInPackage, config.DeprecatedLocally},
}

func (o *options) deprecationFlag(f *command.Flags) {
	const usage = "Warn of deprecated variables and outputs in some `MODULES`: module:all, which is the default, module:local or module:none."
	f.Func("deprecation", usage, func(value string) error {
		topics, ok := hiddenDeprecations[value]
		if !ok {
			return errors.New("it takes module:all, module:local or module:none")
		}
		o.omit = func(d diag.Diagnostic) bool { return slices.Contains(topics, d.Topic) }
		return nil
	})
}
