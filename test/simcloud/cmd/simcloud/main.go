// Command simcloud serves the simulated cloud, for trials by hand and for tests
// in containers. It prints its address, and has no authentication.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:0", "address to serve on")
	delay := flag.Duration("delay", 0, "time that each change takes")
	limit := flag.Int("parent-limit", 0, "changes that a parent takes at once before it is busy; 0 is no limit")
	readDelay := flag.Duration("read-delay", 0, "time that each read takes")
	quota := flag.Float64("quota", 0, "calls a second, beyond which callers are throttled; 0 is no quota")
	flag.Parse()

	cloud := simcloud.New()
	cloud.Delay(simcloud.Match{}, *delay)
	cloud.Delay(simcloud.Match{Op: simcloud.Read}, *readDelay)
	cloud.Quota(*quota)
	cloud.LimitParents(*limit)
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s=http://%s\n", simcloud.EnvURL, listener.Addr())
	log.Fatal(http.Serve(listener, cloud.Handler()))
}
