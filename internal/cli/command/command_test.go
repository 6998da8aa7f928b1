package command

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/terminal"
	"github.com/flotilla-iac/flotilla/internal/engine"
)

// fleet is a Connector that cannot connect.
type fleet bool

func (fleet) AddFlags(fs *flag.FlagSet, _ func(string) string) { fs.String("nats-url", "", "A `URL`.") }
func (f fleet) Fleet() bool                                    { return bool(f) }
func (fleet) Open(context.Context, *Env) (engine.Client, error) {
	return nil, errors.ErrUnsupported
}

func newEnv() (*Env, *bytes.Buffer) {
	out := new(bytes.Buffer)
	return &Env{UI: terminal.New(nil, out, out, func(string) string { return "" }), Connector: fleet(true)}, out
}

var echo = Command{
	Name: "state echo", Args: "A [B]", MinArgs: 1, MaxArgs: 2, Summary: "Echo", Connects: true,
	Setup: func(f *Flags) Action {
		yes, n, all := f.Bool("yes", false, "Agree."), f.Int("count", 0, "Repeat `N` times."), f.Strings("var", "")
		f.Alias("y", "yes")
		f.Refuse("old", "Use -count.")
		return func(_ context.Context, env *Env, args []string) error {
			env.UI.Printf("%s", fmt.Sprint(*yes, *n, *all, args, env.StackFlag))
			return nil
		}
	},
}

func TestCommandLines(t *testing.T) {
	for _, c := range []struct {
		line, says string
		code       int
	}{
		{"a --count 2 -y b -var=x=1 --var y -stack=s", "true 2 [x=1 y] [a b]s", 0},
		{"-yes=false - -- -count", "false 0 [] [- -count]", 0},
		{"-var -help a", "[-help] [a]", 0},
		{"--help", "-count=N Repeat N times.", 0},
		{"-h", "Fleet options: -nats-url=URL", 0},
		{"", "needs A [B]", 1},
		{"a b c", `"c" was not expected`, 1},
		{"a -count", "-count needs a value", 1},
		{"a -count=x", "takes a whole number", 1},
		{"a -cuont=1", "did you mean -count?", 1},
		{"a --old", "-old is not supported by Flotilla. Use -count.", 1},
	} {
		env, out := newEnv()
		code := echo.Execute(t.Context(), env, strings.Fields(c.line))
		if said := strings.Join(strings.Fields(out.String()), " "); code != c.code || !strings.Contains(said, c.says) {
			t.Errorf("%q: exit %d and %q; want %d and %q", c.line, code, said, c.code, c.says)
		}
	}
}

func TestFindTakesTheLongestName(t *testing.T) {
	commands := []Command{{Name: "providers"}, {Name: "providers lock", Aliases: []string{"pl"}}}
	for line, want := range map[string]string{"providers x": "providers[x]", "providers lock x": "providers lock[x]", "pl": "providers lock[]"} {
		if found, rest := Find(commands, strings.Fields(line)); fmt.Sprint(found.Name, rest) != want {
			t.Errorf("%q found %s%v", line, found.Name, rest)
		}
	}
}

func TestStackIsNeverGuessedOnAFleet(t *testing.T) {
	for _, c := range []struct {
		onFleet                       fleet
		flag, policy, workspace, want string
	}{
		{true, "", "net", "default", "net"},
		{true, "web", "net", "dev", "web:dev"},
		{true, "", "", "default", ""},
		{true, "web:dev", "", "default", ""},
		{false, "", "net", "dev", "dev"},
	} {
		env, _ := newEnv()
		env.Connector, env.StackFlag = c.onFleet, c.flag
		if got, err := env.Stack(Policy{Stack: c.policy}, c.workspace); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestInterruptOutsideARunEndsTheCommand(t *testing.T) {
	env, out := newEnv()
	interrupts := make(chan struct{}, 1)
	env.Interrupts = interrupts
	wait := Command{Setup: func(*Flags) Action {
		return func(ctx context.Context, _ *Env, _ []string) error {
			interrupts <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		}
	}}
	if code := wait.Execute(t.Context(), env, nil); code != 1 || !strings.Contains(out.String(), "interrupted") {
		t.Errorf("exit %d and %q", code, out)
	}
}

func TestWhileBusyGivesUpWithItsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, _ := newEnv()
		env.Patience = time.Minute
		start := time.Now()
		err := env.WhileBusy(t.Context(), func() error { return engine.ErrBusy })
		if waited := time.Since(start); !errors.Is(err, engine.ErrBusy) || waited != time.Minute {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}
