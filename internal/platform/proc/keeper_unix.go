//go:build unix

package proc

import (
	"fmt"
	"os"
	"sync"
)

// keeperScript keeps the list of targets that it is told of, and kills them when
// its input ends, which is when this process does. A negative target is a group,
// and any other a process with its descendants. "all" kills them now, and so does a
// "time" after the "deadline". A line that starts with the name of a signal sends that.
const keeperScript = `trap '' HUP INT TERM
family() {
	echo "$1"
	case $1 in -*) return ;; esac
	for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do family "$child"; done
}
all() { for target in $kept; do kill -s KILL -- $(family "$target"); done; deadline=0; }
kept=' ' deadline=0
while read -r op id; do
	case $op in
	keep) kept="$kept$id " ;;
	release) case $kept in *" $id "*) kept="${kept%% $id *} ${kept#* $id }" ;; esac ;;
	all) all ;;
	deadline) deadline=$id ;;
	time) [ "$deadline" -gt 0 ] && [ "$id" -gt "$deadline" ] && all ;;
	*) kill -s "$op" -- $(family "$id") ;;
	esac
done
all`

// keeper is the input of the one shell that runs keeperScript. No system kills
// grandchildren for us, and only Linux kills children. Where there is no shell,
// as in an image with nothing but binaries, it is nil.
var keeper = sync.OnceValue(func() *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer r.Close()
	cmd := detachedShell(keeperScript, "flotilla-keeper")
	cmd.Stdin = r
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil
	}
	go func() { _ = cmd.Wait() }()
	return w
})

// tell gives the keeper a line, and reports whether there was one to take it.
func tell(op string, target int) bool {
	if keeper() == nil {
		return false
	}
	_, err := fmt.Fprintf(keeper(), "%s %d\n", op, target)
	return err == nil
}
