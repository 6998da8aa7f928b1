//go:build realtools

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flotilla-iac/flotilla/test/harness"
)

// sshHosts is OpenSSH on loopback: a bastion, and a host with other keys.
type sshHosts struct {
	keys    *harness.Project
	bastion *harness.Process
	// env gives a configuration the variables of sshVariables.
	env []string
}

// asRoot gives the server, in a mount namespace of its own, the user and the folder that it drops to.
const asRoot = `
printf 'root:*:0:0::%s:/bin/sh\nsshd:*:999:999::/:/bin/false\n' "$PWD" > passwd.$$
mount --bind passwd.$$ /etc/passwd
mount -t tmpfs none /var
mkdir /var/empty
exec "$@"`

func startSSH(t *testing.T) *sshHosts {
	bin := harness.Tool(t, "openssh/bin")
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	s := &sshHosts{keys: harness.NewProject(t, "")}
	s.env = []string{"TF_VAR_keys=" + s.keys.Dir, "TF_VAR_user=" + me.Username, "SSH_AUTH_SOCK="}
	for _, name := range []string{"host", "bastion", "host_user", "bastion_user"} {
		s.keys.Exec(filepath.Join(bin, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", name).OK()
	}
	for _, name := range []string{"host", "bastion"} {
		_, port, _ := net.SplitHostPort(harness.FreeAddr(t))
		s.keys.Write(name+".conf", fmt.Sprintf("ListenAddress 127.0.0.1:%s\nHostKey %s\nAuthorizedKeysFile %[2]s_user.pub\n"+
			"StrictModes no\nPidFile none\nPerSourcePenalties no\nLogLevel DEBUG\nSetEnv PATH=%s:/usr/bin:/bin HOME=%s\n", port, s.keys.Path(name), bin, s.keys.Dir))
		command := []string{filepath.Join(bin, "sshd"), "-D", "-e", "-f", s.keys.Path(name + ".conf")}
		if os.Geteuid() == 0 {
			command = append([]string{"unshare", "--mount", "sh", "-ec", asRoot, "sh"}, command...)
		}
		s.bastion = harness.Start(t, s.keys.Dir, s.keys.Env, command[0], command[1:]...)
		s.bastion.WaitFor("Server listening")
		s.env = append(s.env, fmt.Sprintf("TF_VAR_%s_port=%s", name, port))
	}
	return s
}

const sshVariables = `
-- variables.tf --
variable "keys" {}
variable "user" {}
variable "host_port" {}
variable "bastion_port" {}
variable "there" {}
`

const throughABastion = sshVariables + `
-- main.tf --
resource "terraform_data" "machine" {
  input = { keys = var.keys, user = var.user, port = var.host_port, bastion_port = var.bastion_port, there = var.there }
  connection {
    host                = "127.0.0.1"
    port                = self.input.port
    user                = self.input.user
    private_key         = file("${self.input.keys}/host_user")
    bastion_host        = "127.0.0.1"
    bastion_port        = self.input.bastion_port
    bastion_private_key = file("${self.input.keys}/bastion_user")
    script_path         = "${self.input.there}/script"
    timeout             = "30s"
  }
  provisioner "file" {
    content     = "written"
    destination = "${var.there}/content"
  }
  provisioner "file" {
    source      = "tree/a"
    destination = "${var.there}/renamed"
  }
  provisioner "file" {
    source      = "tree"
    destination = var.there
  }
  provisioner "file" {
    source      = "tree/"
    destination = var.there
  }
  provisioner "remote-exec" {
    inline = ["cd ${var.there}", "false", "echo inline | tee inline"]
  }
  provisioner "remote-exec" {
    inline     = ["exit 3"]
    on_failure = continue
  }
  provisioner "remote-exec" {
    connection {
      host        = "127.0.0.1"
      script_path = "${var.there}/own"
    }
    scripts = ["first.sh", "second.sh"]
  }
  provisioner "remote-exec" {
    when   = destroy
    inline = ["echo destroyed > ${self.input.there}/destroyed"]
  }
}
-- tree/a --
a
-- tree/deep/b --
b
-- first.sh --
#!/bin/sh
echo first > "$0.log"
-- second.sh --
echo second >> "$0.log"
`

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestProvisionersOverSSHLeaveWhatOpenTofuLeaves(t *testing.T) {
	t.Parallel()
	hosts := startSSH(t)
	provision := func(engine string, env ...string) map[string]string {
		there := t.TempDir()
		p := harness.NewProject(t, throughABastion, append(append(env, "TF_VAR_there="+there), hosts.env...)...)
		if len(env) > 0 {
			p.Write("flotilla.hcl", `stack = "ssh"`)
		}
		p.Exec(engine, "init").OK()
		p.Exec(engine, "apply", "-auto-approve", "-no-color").OK().Says("terraform_data.machine (remote-exec): inline", "Provisioning with 'file'")
		p.Exec(engine, "destroy", "-auto-approve").OK()
		return filesIn(t, there)
	}
	flotilla := harness.Binary(t, harness.Flotilla)
	embedded := provision(flotilla)
	if !strings.Contains(hosts.bastion.Output(), "direct-tcpip") {
		t.Error("nothing passed through the bastion")
	}
	onFleet := provision(flotilla, harness.StartFleet(t, harness.FleetOptions{}).Env())
	want := provision(harness.Tofu(t))
	if want["own.log"] != "first\nsecond\n" || !maps.Equal(embedded, want) || !maps.Equal(onFleet, want) {
		t.Errorf("OpenTofu left %q\nembedded %q\non a fleet %q", want, embedded, onFleet)
	}
}

const overSSH = sshVariables + `
variable "host_key" { default = "host" }
variable "command" { default = "true" }
variable "proxy_port" { default = null }
variable "bastion_key" { default = null }
variable "agent" { default = false }
-- main.tf --
resource "terraform_data" "machine" {
  connection {
    host        = "127.0.0.1"
    port        = var.host_port
    user        = var.user
    private_key = var.agent ? null : sensitive(file("${var.keys}/host_user"))
    host_key    = file("${var.keys}/${var.host_key}.pub")
    proxy_host  = var.proxy_port == null ? null : "127.0.0.1"
    proxy_port  = var.proxy_port
    script_path = "${var.there}/it's a $(script)"
    timeout     = "2s"

    bastion_host        = var.bastion_key == null ? null : "127.0.0.1"
    bastion_port        = var.bastion_port
    bastion_private_key = file("${var.keys}/bastion_user")
    bastion_host_key    = try(file("${var.keys}/${var.bastion_key}.pub"), null)
  }
  provisioner "remote-exec" { inline = [var.command] }
}
`

func TestConnectionsOverSSH(t *testing.T) {
	t.Parallel()
	hosts := startSSH(t)
	project := func(env ...string) *harness.Project {
		p := harness.NewProject(t, overSSH, append(append([]string{"TF_VAR_there=" + t.TempDir()}, hosts.env...), env...)...)
		p.Flotilla("init").OK()
		return p
	}

	p := project()
	p.Flotilla("apply", "-auto-approve", "-var=host_key=bastion").Exits(1).Says("host key mismatch")
	p.Flotilla("apply", "-auto-approve", "-var=bastion_key=host").Exits(1).Says("the bastion", "host key mismatch")
	p.Flotilla("apply", "-auto-approve", "-var=bastion_key=bastion", "-var=command=exit 3").Exits(1).Says("is tainted", "status 3")

	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, err := net.Dial("tcp", r.Host)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer host.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, host) }()
		_, _ = io.Copy(host, client)
	}))
	defer proxy.Close()
	p.Flotilla("apply", "-auto-approve", fmt.Sprint("-var=proxy_port=", proxy.Listener.Addr().(*net.TCPAddr).Port)).OK()
	if tunnels.Load() == 0 {
		t.Error("nothing passed through the proxy")
	}

	bin := harness.Tool(t, "openssh/bin")
	socket := filepath.Join(t.TempDir(), "a")
	harness.Start(t, hosts.keys.Dir, hosts.keys.Env, filepath.Join(bin, "ssh-agent"), "-D", "-a", socket).WaitFor("SSH_AUTH_SOCK")
	p = project("SSH_AUTH_SOCK=" + socket)
	p.Exec(filepath.Join(bin, "ssh-add"), hosts.keys.Path("host_user")).OK()
	p.Flotilla("apply", "-auto-approve", "-var=agent=true", "-var=command=ssh-add -l").OK().Says("ED25519")

	apply := project().Start("apply", "-auto-approve", "-var=command=echo begun; sleep 600")
	apply.WaitFor("begun")
	apply.Interrupt()
	apply.Wait().Exits(1).Says("interrupted")
}
