//go:build realtools && linux

package farm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// hostAddress is how containers reach the test. It exists only in its namespace.
const hostAddress = "192.0.2.1"

const (
	baseImage   = "local/base"
	natsImage   = "local/nats"
	etcdImage   = "local/etcd"
	jaegerImage = "local/jaeger"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program at the top of the repository, and returns what it printed. It
// sets no deadline, since the program may have to compile everything.
func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = harness.Root(t), &stderr
	began := time.Now()
	out, err := cmd.Output()
	if took := time.Since(began); took > time.Second {
		t.Logf("%.1f s for %.100s", took.Seconds(), strings.Join(cmd.Args, " "))
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

var engine struct {
	sync.Once
	ready bool
}

// startDocker starts the engine, which ends with the namespaces, and builds the images.
func startDocker(t *testing.T) {
	t.Helper()
	engine.Do(func() {
		dir := os.Getenv(insideVariable)
		for name, value := range map[string]string{
			"DOCKER_HOST": "unix://" + dir + "/docker.sock", "DOCKER_CONFIG": dir, "DOCKER_BUILDKIT": "0",
			"TESTCONTAINERS_RYUK_DISABLED": "true", "TESTCONTAINERS_HOST_OVERRIDE": "127.0.0.1",
			"COMPOSE": harness.Tool(t, "farm/compose/bin/docker-compose"), "FLOTILLA_BASE_IMAGE": baseImage,
			"FLOTILLA_NATS_IMAGE": natsImage, "FLOTILLA_ETCD_IMAGE": etcdImage, "FLOTILLA_JAEGER_IMAGE": jaegerImage,
			"FARM_BUILD": filepath.Join(harness.Root(t), "bin", "test", "farm"),
		} {
			check(t, os.Setenv(name, value))
		}
		run(t, "ip", "link", "set", "lo", "up")
		run(t, "ip", "address", "add", hostAddress+"/32", "dev", "lo")
		// Keeps the engine away from one that this machine may be running.
		run(t, "mount", "-t", "tmpfs", "tmpfs", "/run")
		launchEngine(t, dir)
		buildStandIns(t)
		run(t, "make", "images")
		engine.ready = true
	})
	if !engine.ready {
		t.Fatal("Docker did not start")
	}
}

func launchEngine(t *testing.T, dir string) {
	log, err := os.Create(filepath.Join(dir, "dockerd.log"))
	check(t, err)
	defer log.Close()
	check(t, os.WriteFile(dir+"/daemon.json", fmt.Appendf(nil, `{"data-root": "%s/data"}`, dir), 0o600))
	cmd := exec.Command("dockerd", "--host", os.Getenv("DOCKER_HOST"), "--config-file", dir+"/daemon.json")
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	harness.Eventually(t, "the Docker engine", func() bool {
		if len(ended) > 0 {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("dockerd: %v\n%s", <-ended, text)
		}
		return exec.Command("docker", "version").Run() == nil
	})
}

func buildStandIns(t *testing.T) {
	root := t.TempDir()
	libraries := regexp.MustCompile(`/\S+`).FindAllString(run(t, "ldd", "/bin/sh"), -1)
	run(t, "cp", append(append([]string{"--parents", "--dereference", "/bin/busybox"}, libraries...), root)...)
	build(t, baseImage, root, `FROM scratch
		COPY . /
		RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -m 1777 /tmp"]`)
	servers := map[string][]string{natsImage: {"nats-server"}, etcdImage: {"etcd", "etcdctl", "etcdutl"}}
	if harness.Long() {
		servers[jaegerImage] = []string{"jaeger"}
	} else {
		// It passes Jaeger's health check, and turns spans down at once.
		build(t, jaegerImage, t.TempDir(), "FROM "+baseImage+`
			RUN mkdir -p /www/api/v3 && touch /www/api/v3/services
			CMD httpd -h /www -p 4318 && exec httpd -f -h /www -p 16686
			STOPSIGNAL SIGKILL`)
	}
	for image, programs := range servers {
		dir := t.TempDir()
		for _, p := range programs {
			run(t, "cp", harness.Tool(t, "farm/bin/"+p), dir)
		}
		build(t, image, dir, fmt.Sprintf("FROM %s\nCOPY . /usr/local/bin/\nCMD [%q]", baseImage, programs[0]))
	}
}

func build(t *testing.T, image, dir, dockerfile string) {
	name := filepath.Join(t.TempDir(), "Dockerfile")
	check(t, os.WriteFile(name, []byte(dockerfile), 0o600))
	run(t, "docker", "build", "--quiet", "--file", name, "--tag", image, dir)
}
