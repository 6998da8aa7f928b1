package modules

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/cliconfig"
	"github.com/flotilla-iac/flotilla/internal/terraform/install/registrytest"
)

type folder struct {
	*testing.T
	*Installer
	server *registrytest.Server
}

func newFolder(t *testing.T) *folder {
	dir, server := t.TempDir(), registrytest.Start(t)
	config, diags := cliconfig.Load(dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	o := Options{Dir: dir, DataDir: filepath.Join(dir, ".terraform"), Config: config, Say: func(string) {}, Transport: server.Client().Transport}
	return &folder{t, New(o), server}
}

// again starts another init.
func (f *folder) again(upgrade bool) {
	if err := f.Save(true); err != nil {
		f.Fatal(err)
	}
	f.Upgrade = upgrade
	f.Installer = New(f.Options)
}

func (f *folder) install(key, address, constraint string) (Record, error) {
	parent, _, _ := strings.Cut(key, ".")
	return f.Install(f.Context(), Call{Key: key, Source: address, Version: constraint, Dir: filepath.Join(f.visited[parent].Dir, address)})
}

// gets checks the content of an installed module's main.tf.
func (f *folder) gets(key, address, constraint, want string) {
	f.Helper()
	r, err := f.install(key, address, constraint)
	if err != nil {
		f.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(f.Dir, r.Dir, "main.tf")); string(got) != want {
		f.Errorf("%s gives %q, %v; want %q", address, got, err, want)
	}
}

func (f *folder) refuses(key, address, constraint, want string) {
	f.Helper()
	if _, err := f.install(key, address, constraint); err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("%s gives %v, want %q", address, err, want)
	}
}

func (f *folder) publish(version string) {
	path := "/files/" + version + ".zip"
	f.server.Put(path, registrytest.Zip(f, map[string]string{"top/main.tf": version, "top/sub/main.tf": "sub " + version}))
	f.server.AddModule("acme/net/aws", version, path+"//*")
}

func TestRegistry(t *testing.T) {
	f := newFolder(t)
	for _, v := range []string{"1.9.0", "v1.10.0", "2.0.0", "3.0.0-rc1"} {
		f.publish(v)
	}
	address := f.server.Host + "/acme/net/aws"
	f.gets("a", address, "~> 1.0", "v1.10.0")
	f.gets("a.sub", "./sub", "", "sub v1.10.0")
	f.gets("b", address+"//sub", "< 2", "sub v1.10.0")
	if n := f.server.Hits(".zip"); n != 1 {
		t.Errorf("one package was downloaded %d times", n)
	}
	f.gets("c", address, "", "2.0.0")
	f.gets("d", address, "3.0.0-rc1", "3.0.0-rc1")
	f.refuses("e", address, "> 3", "none of the 4 versions")
	f.refuses("e", address+"//other", "", "has no folder")
	f.refuses("e", address+"x", "", "not found")
	f.refuses("a.out", "../../b", "", "leads out of the package")

	f.publish("1.11.0")
	f.again(false)
	requests := f.server.Hits("")
	f.gets("a", address, "~> 1.0", "v1.10.0")
	if f.server.Hits("") != requests {
		t.Error("an installed module was looked up again")
	}
	f.gets("c", address, "1.9.0", "1.9.0")
	f.again(true)
	f.gets("a", address, "~> 1.0", "1.11.0")
	f.again(false)
	want := `{"Modules":[{"Key":"","Source":"","Dir":"."},{"Key":"a","Source":"` + address + `","Version":"1.11.0","Dir":".terraform/modules/a/top"}]}`
	if got, _ := os.ReadFile(filepath.Join(f.DataDir, "modules", manifestName)); string(got) != want {
		t.Errorf("modules.json holds %s", got)
	}
}

func TestArchivesPagesAndFolders(t *testing.T) {
	f := newFolder(t)
	content, files := registrytest.Zip(t, map[string]string{"main.tf": "zipped"}), f.server.URL+"/files/"
	f.server.Put("/files/m", content)
	f.server.Put("/files/page", []byte(`<html><META content="./m?a=1&amp;archive=zip" name="terraform-get">`))
	f.server.Put("/files/loop", []byte(`<meta name="terraform-get" content="./loop">`))
	f.server.Put("/files/out.zip", registrytest.Zip(t, map[string]string{"../main.tf": ""}))
	registrytest.WriteFiles(t, f.Dir, map[string]string{"m.zip": string(content), "m/main.tf": "local"})

	f.gets("a", fmt.Sprintf("%sm?archive=zip&checksum=sha256:%x", files, sha256.Sum256(content)), "", "zipped")
	f.gets("b", files+"page", "", "zipped")
	f.gets("c", filepath.Join(f.Dir, "m.zip"), "", "zipped")
	f.gets("c", filepath.Join(f.Dir, "m"), "", "local")
	f.gets("c", files+"page", "", "zipped")
	f.gets("d", "./m", "", "local")
	for address, want := range map[string]string{
		files + "m?archive=zip&checksum=" + strings.Repeat("0", 64): "the archive's checksum is",
		files + "loop": "more than 10 pages", files + "out.zip": "leads out", files + "m?archive=rar": `"rar" is not supported`,
		"s3::" + files + "m.zip": `"s3" are not supported`, "hg::" + files: `"hg" are not supported`, "./absent": "does not exist",
	} {
		f.refuses("a", address, "", want)
	}
	f.refuses("a", "./m", "1.0", "only a module from a registry")
	if got, _ := os.ReadFile(filepath.Join(f.DataDir, "modules/a/main.tf")); string(got) != "zipped" {
		t.Error("a failed download harmed the installed module")
	}
}
