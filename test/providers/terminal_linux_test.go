package providers

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
	"github.com/flotilla-iac/flotilla/test/harness"
)

// terminal is a pseudo-terminal with an apply in its foreground.
type terminal struct {
	t        *testing.T
	keyboard *os.File
	screen   proc.Tail
	apply    *exec.Cmd
	ended    chan struct{}
}

func applyOnATerminal(t *testing.T, p *harness.Project) *terminal {
	t.Helper()
	return onATerminal(t, p, "apply", "-auto-approve")
}

func onATerminal(t *testing.T, p *harness.Project, args ...string) *terminal {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// It does not block, so that closing it ends the read below.
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	check(err)
	term := &terminal{t: t, keyboard: os.NewFile(uintptr(master), "terminal"), ended: make(chan struct{})}
	check(unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()

	term.apply = &exec.Cmd{
		Path: harness.Binary(t, harness.Flotilla), Args: append([]string{"flotilla"}, args...), Dir: p.Dir, Env: p.Env,
		Stdin: tty, Stdout: tty, Stderr: tty, SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	}
	// Under nohup the apply would inherit our deafness to a hang-up. A handler is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	check(term.apply.Start())
	go func() { _, _ = io.Copy(&term.screen, term.keyboard) }()
	go func() {
		_ = term.apply.Wait()
		close(term.ended)
	}()
	t.Cleanup(func() {
		_ = term.apply.Process.Kill()
		<-term.ended
		term.keyboard.Close()
		if t.Failed() {
			t.Log(term.screen.String())
		}
	})
	return term
}

func (term *terminal) await(text string) {
	term.t.Helper()
	harness.Eventually(term.t, text, func() bool { return strings.Contains(term.screen.String(), text) })
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) exits(want int) {
	term.t.Helper()
	harness.Eventually(term.t, "the apply's end", func() bool {
		select {
		case <-term.ended:
			return true
		default:
			return false
		}
	})
	if got := term.apply.ProcessState.ExitCode(); got != want {
		term.t.Fatalf("exit code %d, want %d", got, want)
	}
}

func TestProvidersAndProvisionersCanPrompt(t *testing.T) {
	t.Parallel()
	p, _ := place{}.project(t, `
data "simsdk_command" "login" { command = "printf 'Code%s' '?' >/dev/tty; read code </dev/tty; echo $code" }
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "printf 'Word%s' '?' >/dev/tty; read word </dev/tty; echo ${data.simsdk_command.login.output} $word >heard"
  }
}`)
	term := applyOnATerminal(t, p)
	term.await("Code?")
	term.press("123\n")
	term.await("Word?")
	term.press("sesame\n")
	term.exits(0)
	if heard := p.Read("heard"); heard != "123 sesame\n" {
		t.Errorf("they heard %q", heard)
	}
}

const databaseAndCommand = database + `
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command    = "sh -c 'echo $$ >pid; exec sleep 600'; true"
    on_failure = continue
  }
}
`

func TestATerminalStopsARunInGoodOrder(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*terminal){
		"Ctrl-C":  func(term *terminal) { term.press("\x03") },
		"hang-up": func(term *terminal) { _ = syscall.Kill(-term.apply.Process.Pid, syscall.SIGHUP) },
	} {
		t.Run(name, func(t *testing.T) {
			p, cloud := place{}.project(t, databaseAndCommand)
			term := applyOnATerminal(t, p)
			command := awaitPID(t, p.Path("pid"))
			awaitDatabase(t, cloud)
			stop(term)
			term.exits(1)
			awaitEnd(t, "the command", command)
			wantState(t, p, "db-1 tainted, data tainted", "")
		})
	}
}

func TestNothingOutlivesAKilledApplyOnATerminal(t *testing.T) {
	t.Parallel()
	p, cloud := place{}.project(t, databaseAndCommand)
	// The terminal hangs up on the group when the apply dies, which must not be what ends them.
	p.Edit("main.tf", `"sh -c`, `"trap '' HUP; sh -c`)
	term := applyOnATerminal(t, p)
	command := awaitPID(t, p.Path("pid"))
	provider := awaitDatabase(t, cloud)
	_ = term.apply.Process.Kill()
	awaitEnd(t, "the provider", provider)
	awaitEnd(t, "the command's child", command)
}

func TestConsoleEditsLinesAndOutlivesErrors(t *testing.T) {
	t.Parallel()
	term := onATerminal(t, harness.NewProject(t, `locals { n = 20 }`), "console")
	term.await(">")
	term.press("local.none\r")
	term.await("undeclared local value")
	term.press("max(1,\r")
	term.await("\n.")
	term.press("local.n * 111)\r")
	term.await("2220")
	term.press("local.n + 1000\r")
	term.await("1020")
	term.press("\x1b[A0\r")
	term.await("10020")
	term.press("exit\r")
	term.exits(0)
}
