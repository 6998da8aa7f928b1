//go:build realtools && linux

package farm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/flotilla-iac/flotilla/internal/store/seal"
	"github.com/flotilla-iac/flotilla/test/harness"
	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// cluster is a fleet of containers on one network, with a three-member etcd.
type cluster struct {
	t       *testing.T
	network *testcontainers.DockerNetwork
	*clouds
	// plugins and toy are mounted into the workers.
	plugins, toy string
	byName       map[string]testcontainers.Container
	// env points the CLI at it.
	env    string
	daemon map[string]string
}

func (c *cluster) run(name, image string, options ...testcontainers.ContainerCustomizer) testcontainers.Container {
	started, err := testcontainers.Run(c.t.Context(), image, append(options, network.WithNetwork([]string{name}, c.network))...)
	testcontainers.CleanupContainer(c.t, started, testcontainers.StopTimeout(0))
	check(c.t, err)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("%s wrote:\n%s", name, run(c.t, "sh", "-c", "docker logs --tail 30 "+started.GetContainerID()+" 2>&1"))
		}
	})
	c.byName[name] = started
	return started
}

func (c *cluster) runDaemon(name, program string, options ...testcontainers.ContainerCustomizer) {
	c.run(name, "flotilla-"+program, append(options,
		testcontainers.WithCmd(program, "-insecure", "-lease=5s", "-quarantine=1s"),
		testcontainers.WithEnv(c.daemon), testcontainers.WithExposedPorts("8080/tcp"),
		testcontainers.WithWaitStrategyAndDeadline(harness.Patience, wait.ForHTTP("/readyz").WithPort("8080/tcp").WithStartupTimeout(harness.Patience)))...)
}

func startCluster(t *testing.T) *cluster {
	startDocker(t)
	c := &cluster{t: t, plugins: t.TempDir(), toy: t.TempDir(), byName: map[string]testcontainers.Container{}}
	c.clouds = startClouds(t, c.plugins, "/plugins", "/toy")
	check(t, os.Chmod(c.toy, 0o777))
	var err error
	c.network, err = network.New(t.Context())
	check(t, err)
	testcontainers.CleanupNetwork(t, c.network)

	nats := c.run("nats", natsImage, testcontainers.WithCmd("nats-server", "--jetstream"), testcontainers.WithExposedPorts("4222/tcp"),
		testcontainers.WithWaitStrategy(wait.ForLog("Server is ready")))
	url, err := nats.PortEndpoint(t.Context(), "4222/tcp", "nats")
	check(t, err)
	c.env = "FLOTILLA_NATS_URL=" + url

	for i := range 3 {
		name := fmt.Sprint("etcd", i)
		c.run(name, etcdImage, testcontainers.WithCmd("etcd", "--name="+name, "--log-level=error",
			"--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://"+name+":2379",
			"--listen-peer-urls=http://0.0.0.0:2380", "--initial-advertise-peer-urls=http://"+name+":2380",
			"--initial-cluster=etcd0=http://etcd0:2380,etcd1=http://etcd1:2380,etcd2=http://etcd2:2380"))
	}
	c.daemon = map[string]string{
		"FLOTILLA_STATE_KEY": seal.NewKey(),
		"FLOTILLA_NATS_URL":  "nats://nats:4222", "FLOTILLA_HTTP_ADDR": ":8080",
		"FLOTILLA_ETCD_ENDPOINTS": "http://etcd0:2379,http://etcd1:2379,http://etcd2:2379",
	}
	c.runDaemon("coordinator0", "coordinator")
	// A worker that is cut off is waited for that long. Package chaos has the default, under "make stalls".
	env := map[string]string{"FLOTILLA_CUTOFF": "10s"}
	for _, entry := range c.workerEnv {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	for i := range 3 {
		c.runDaemon(fmt.Sprint("worker", i), "worker", testcontainers.WithEnv(env), testcontainers.WithHostConfigModifier(func(h *container.HostConfig) {
			h.Binds = []string{c.plugins + ":/plugins:ro", c.toy + ":/toy"}
		}))
	}
	return c
}

// replaceCoordinator kills the only coordinator, which owns every run, once another has started.
func (c *cluster) replaceCoordinator(t *testing.T, n int) {
	c.runDaemon(fmt.Sprint("coordinator", n+1), "coordinator")
	run(t, "docker", "kill", c.byName[fmt.Sprint("coordinator", n)].GetContainerID())
}

// cutOff drops a container's traffic with the others. It can still reach the cloud.
func (c *cluster) cutOff(t *testing.T, name string) (heal func()) {
	address, err := c.byName[name].ContainerIP(t.Context())
	check(t, err)
	pid := run(t, "docker", "inspect", "--format", "{{.State.Pid}}", c.byName[name].GetContainerID())
	filter := func(args ...string) {
		run(t, "nsenter", append([]string{"--net", "--target", pid, "iptables"}, args...)...)
	}
	filter("--append", "INPUT", "--source", address+"/24", "--jump", "DROP")
	filter("--append", "OUTPUT", "--destination", address+"/24", "--jump", "DROP")
	return func() { filter("--flush") }
}

func (c *cluster) etcdLeader(t *testing.T) string {
	for i := range 3 {
		name := fmt.Sprint("etcd", i)
		metrics := run(t, "docker", "exec", c.byName[name].GetContainerID(), "wget", "-qO-", "http://127.0.0.1:2379/metrics")
		if strings.Contains(metrics, "\netcd_server_is_leader 1") {
			return name
		}
	}
	t.Fatal("etcd has no leader")
	return ""
}

// start applies a stack of 24 objects, and returns when all their creates are held.
func (c *cluster) start(t *testing.T, stack string) (*harness.Project, *harness.Process, *simcloud.Hold) {
	p := harness.NewProject(t, things(stack, 24, 3), c.env)
	p.Flotilla("init").OK()
	hold := c.sim.Hold(simcloud.Match{Op: simcloud.Create})
	t.Cleanup(hold.Release)
	apply := p.Start("apply", "-auto-approve")
	hold.Wait(t, 24)
	return p, apply, hold
}

func TestContainers(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	_ = t.Run("a coordinator is killed under Terraform", func(t *testing.T) {
		p, apply, hold := c.start(t, "killed")
		c.replaceCoordinator(t, 0)
		hold.Release()
		apply.Wait().OK()
		settled(t, p, c.sim, "killed", 24)
	}) && t.Run("a coordinator is killed under a Pulumi component", c.component) &&
		t.Run("a worker is cut off", c.lostWorker) &&
		t.Run("etcd's leader is cut off", func(t *testing.T) {
			p, apply, hold := c.start(t, "quorum")
			defer c.cutOff(t, c.etcdLeader(t))()
			hold.Release()
			apply.Wait().OK()
			settled(t, p, c.sim, "quorum", 24)
		})
}

func (c *cluster) component(t *testing.T) {
	p := c.pulumi(t, "remote g comp:index:Group delay=5000\nthing after +dependsOn=g", c.env)
	up := p.Start("up", "--yes", "--skip-preview")
	harness.Eventually(t, "the component's first child", func() bool {
		ledger, _ := os.ReadFile(filepath.Join(c.toy, "ledger"))
		return up.Exited() || strings.Contains(string(ledger), `"call":"Create"`)
	})
	c.replaceCoordinator(t, 1)
	up.Wait().OK()
	// An object that was made twice would have an id ending in 2.
	if made := strings.Fields(run(t, "ls", filepath.Join(c.toy, "objects"))); !slices.Equal(made, []string{"after-1", "g-chained-1", "g-slow-1"}) {
		t.Errorf("the cloud has %v", made)
	}
	p.Flotilla("preview", "--expect-no-changes").OK()
}

// lostWorker leaves creates pending, until their results come in late.
func (c *cluster) lostWorker(t *testing.T) {
	p, apply, hold := c.start(t, "cut")
	heal := c.cutOff(t, "worker0")
	hold.Release()
	apply.Wait().Exits(1).Says("pending")
	var pending []any
	p.Flotilla("state", "pending", "-json").OK().JSON(&pending)
	if stored := p.Flotilla("state", "list").OK().Lines(); len(pending) == 0 || len(stored)+len(pending) != 24 {
		t.Errorf("of 24 objects, %d are in the state and %d pending", len(stored), len(pending))
	}
	heal()
	harness.Eventually(t, "the late results", func() bool { return len(p.Flotilla("state", "list").OK().Lines()) == 24 })
	settled(t, p, c.sim, "cut", 24)
}
