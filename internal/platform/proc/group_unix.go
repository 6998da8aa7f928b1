//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

type group struct{ id int }

func startGroup(cmd *exec.Cmd) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// A mere group would be stopped for ever if it prompted on the terminal. A
	// session has no terminal, so the prompt fails.
	cmd.SysProcAttr.Setsid = true
	keeper := keeper()
	if err := startTied(cmd); err != nil {
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	tell(keeper, '+', g.id)
	return g, nil
}

func (g *group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) release()   { tell(keeper(), '-', g.id) }

// keeperScript keeps the list of groups that it is told of, and kills them when
// its input ends, which is when this process does.
const keeperScript = `trap '' HUP INT TERM
groups=' '
while read -r op id; do
	case $op in
	+) groups="$groups$id " ;;
	-) case $groups in *" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;; esac ;;
	esac
done
for id in $groups; do kill -s KILL -- "-$id"; done`

// keeper is the input of the one shell that runs keeperScript. No system kills
// grandchildren for us, and only Linux kills children. Where there is no shell,
// as in an image with nothing but binaries, it is nil.
var keeper = sync.OnceValue(func() *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", keeperScript, "flotilla-keeper")
	cmd.Stdin, cmd.Dir, cmd.Env = r, "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil
	}
	go func() { _ = cmd.Wait() }()
	return w
})

func tell(keeper *os.File, op byte, id int) {
	if keeper != nil {
		fmt.Fprintf(keeper, "%c %d\n", op, id)
	}
}
