package chaos

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// cable carries a worker's connections on loopback. While it is cut, nothing passes
// and nothing is refused, as in a partition.
type cable struct{ whole sync.RWMutex }

func (c *cable) cut() (mend func()) {
	c.whole.Lock()
	return sync.OnceFunc(c.whole.Unlock)
}

// lay returns a URL that leads to the given one through the cable.
func (c *cable) lay(t *testing.T, url string) string {
	scheme, target, _ := strings.Cut(url, "://")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go c.carry(near, far)
			go c.carry(far, near)
		}
	}()
	return scheme + "://" + listener.Addr().String()
}

func (c *cable) carry(from, to net.Conn) {
	defer to.Close()
	_, _ = io.Copy(gate{c, to}, from)
}

type gate struct {
	cable *cable
	to    io.Writer
}

func (g gate) Write(p []byte) (int, error) {
	g.cable.whole.RLock()
	defer g.cable.whole.RUnlock()
	return g.to.Write(p)
}
