package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets/b64"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
)

type object = map[string]any

// project is the folder of one test. Its files are JSON, which is YAML too.
type project struct {
	l   *tests.L
	dir string
	env []string
}

type localPlugin struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Path    string `json:"path"`
	URL     string `json:"pluginDownloadURL,omitempty"`
}

func runTest(l *tests.L, name string, test tests.LanguageTest) {
	top, err := os.MkdirTemp("", name)
	require.NoError(l, err)
	defer os.RemoveAll(top)
	var providers []localPlugin
	for i, newProvider := range test.Providers {
		described := describe(l, newProvider())
		described.Path = filepath.Join(top, strconv.Itoa(i))
		providers = append(providers, described)
		defer offer(l, filepath.Join(described.Path, "pulumi-resource-"+described.Name), func(s *grpc.Server) {
			pulumirpc.RegisterResourceProviderServer(s, providerServer(newProvider()))
		}).Close()
	}
	// A request with no version takes the first, which is to be the newest.
	slices.SortFunc(providers, func(a, b localPlugin) int { return semver.MustParse(b.Version).Compare(semver.MustParse(a.Version)) })
	defer offer(l, filepath.Join(top, "pulumi-language-pcl"), func(s *grpc.Server) {
		pulumirpc.RegisterLanguageRuntimeServer(s, &host{providers: providers})
	}).Close()

	p := &project{l: l, dir: filepath.Join(top, "project")}
	require.NoError(l, os.Mkdir(p.dir, 0o700))
	for reference, outputs := range test.StackReferences {
		p.pushOutputs(reference, outputs)
	}
	for i, run := range test.Runs {
		source := path.Join("testdata", name)
		if len(test.Runs) > 1 && !test.RunsShareSource {
			source = path.Join(source, strconv.Itoa(i))
		}
		p.fill(source)
		p.write("Pulumi.yaml", object{"name": name, "runtime": "pcl", "main": run.Main,
			"plugins": object{"providers": providers, "languages": []localPlugin{{Name: "pcl", Path: top}}}})
		p.configure(run.Config)
		if p.update(run); l.Failed() {
			return
		}
	}
}

func describe(l *tests.L, provider plugin.Provider) (described localPlugin) {
	resp, err := provider.GetSchema(context.Background(), plugin.GetSchemaRequest{})
	require.NoError(l, err)
	require.NoError(l, json.Unmarshal(resp.Schema, &described))
	return described
}

func (p *project) write(name string, content any) {
	data, err := json.Marshal(content)
	require.NoError(p.l, err)
	require.NoError(p.l, os.WriteFile(filepath.Join(p.dir, name), data, 0o600))
}

// fill replaces the folder's files by a program's files.
func (p *project) fill(source string) {
	entries, err := os.ReadDir(p.dir)
	require.NoError(p.l, err)
	for _, e := range entries {
		require.NoError(p.l, os.RemoveAll(filepath.Join(p.dir, e.Name())))
	}
	files, err := fs.Sub(tests.LanguageTestdata, source)
	require.NoError(p.l, err)
	require.NoError(p.l, os.CopyFS(p.dir, files))
}

func (p *project) configure(values config.Map) {
	file := object{"config": values}
	if values.HasSecureValue() {
		salt, manager, err := passphrase.NewPassphraseSecretsManager("conformance")
		require.NoError(p.l, err)
		file["config"], err = values.Copy(config.Base64Crypter, manager.Encrypter())
		require.NoError(p.l, err)
		file["encryptionsalt"], p.env = salt, []string{"PULUMI_CONFIG_PASSPHRASE=conformance"}
	}
	p.write("Pulumi.test.yaml", file)
}

func (p *project) flotilla(args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, *flotilla, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(os.Environ(), p.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		// This is how Pulumi's engine returns a failure that it has shown.
		err = result.BailErrorf("%v: %s", err, &stderr)
	}
	return out, err
}

func (p *project) pushOutputs(reference string, outputs property.Map) {
	parts := strings.Split(reference, "/")
	project, name := parts[1], parts[2]
	serialized, err := stack.SerializeProperties(context.Background(), resource.ToResourcePropertyMap(outputs), config.NopEncrypter, true)
	require.NoError(p.l, err)
	urn := fmt.Sprintf("urn:pulumi:%s::%s::pulumi:pulumi:Stack::%[2]s-%[1]s", name, project)
	p.write("Pulumi.yaml", object{"name": project, "runtime": "pcl"})
	p.write("state.json", object{"version": 3, "deployment": object{"resources": []object{{"urn": urn, "outputs": serialized}}}})
	_, err = p.flotilla("state", "push", "-stack", reference, "state.json")
	require.NoError(p.l, err)
}

func (p *project) update(run tests.TestRun) {
	_, err := p.flotilla("stack", "select", "-create", "test")
	require.NoError(p.l, err)
	args := []string{"-stack", "test"}
	for _, urn := range run.UpdateOptions.Targets.Literals() {
		args = append(args, "-target", string(urn))
	}
	for _, pattern := range reflect.ValueOf(run.UpdateOptions.Targets).FieldByName("globs").MapKeys() {
		args = append(args, "-target", pattern.String())
	}
	if run.UpdateOptions.ContinueOnError {
		args = append(args, "-continue-on-error")
	}
	if run.UpdateOptions.ShowSecrets {
		args = append(args, "-show-secrets")
	}
	// Without an assertion of its own, the preview need only succeed, which up sees to.
	if run.AssertPreview != nil {
		changes, events, err := p.operate("preview", args)
		run.AssertPreview(p.l, tests.AssertPreviewArgs{ProjectDirectory: p.dir, Err: err, Changes: changes, Events: events})
		args = append(args, "-skip-preview")
	}
	changes, events, err := p.operate("up", append(args, "-yes"))
	run.Assert(p.l, tests.AssertArgs{ProjectDirectory: p.dir, Err: err, Changes: changes, Events: events, Snap: p.snapshot()})
}

func (p *project) snapshot() *deploy.Snapshot {
	out, err := p.flotilla("state", "pull", "-show-secrets", "-stack", "test")
	require.NoError(p.l, err)
	var file struct{ Deployment apitype.DeploymentV3 }
	require.NoError(p.l, json.Unmarshal(out, &file))
	snapshot := &deploy.Snapshot{SecretsManager: b64.NewBase64SecretsManager()}
	for _, stored := range file.Deployment.Resources {
		state, err := stack.DeserializeResource(stored, config.NopDecrypter)
		require.NoError(p.l, err)
		snapshot.Resources = append(snapshot.Resources, state)
	}
	require.NoError(p.l, snapshot.VerifyIntegrity())
	return snapshot
}
