package client

import (
	"fmt"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/fleet/rpc"
	"github.com/flotilla-iac/flotilla/internal/policy"
	"github.com/flotilla-iac/flotilla/internal/policy/shell"
)

// describeShell tells a fleet what the user's shell sets, with the values that
// the policy of the stack in a folder sends.
func (c *Client) describeShell(folder string, source []byte) (engine.Shell, error) {
	if c.Embedded() {
		return engine.Shell{}, nil
	}
	rules, problems := policy.Parse(source)
	if problems.HasErrors() {
		return engine.Shell{}, problems.Err()
	}
	disk := userfiles.Disk{Dir: filepath.Join(c.opts.Dir, folder), Home: c.getenv("HOME")}
	return shell.Describe(connect.WithoutCredentials(c.opts.Env), disk, rules.Env())
}

// recall gives a run's new owner the input that is stored nowhere.
func (c *Client) recall(in *rpc.Incoming) (any, error) {
	var request messages.Recall
	if err := in.Decode(&request); err != nil {
		return nil, err
	}
	value, ok := c.ephemeral.Load(request.Run)
	if !ok {
		return nil, fmt.Errorf("the flotilla command no longer follows run %s", request.Run)
	}
	return value, nil
}
