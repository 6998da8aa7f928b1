package executor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin"
	pb "github.com/flotilla-iac/flotilla/internal/terraform/executor/plugin/tfplugin"
)

const aws = "registry.opentofu.org/hashicorp/aws"

func largeCatalog() *plugin.Catalog {
	response := &pb.GetProviderSchema_Response{
		ServerCapabilities: &pb.ServerCapabilities{GetProviderSchemaOptional: true},
		ResourceSchemas:    map[string][]byte{"x_unused": make([]byte, minCached), "x_used": must(proto.Marshal(&pb.Schema{Version: 3}))},
	}
	// Protocol 6, and no identities.
	return must(plugin.DecodeCatalog(append([]byte{6, 0}, must(proto.Marshal(response))...)))
}

func TestALargeCatalogIsCachedUntilItIsDamaged(t *testing.T) {
	cache := newSchemaCache(engine.Site{CacheDir: t.TempDir()}, aws, "abc")
	cache.store(largeCatalog())
	equal(t, "version", must(cache.load().Resources.Get("x_used")).Version, 3)

	data := must(os.ReadFile(cache.path))
	data[len(data)/2]++
	if err := os.WriteFile(cache.path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, "loaded", cache.load(), nil)
}

func TestTheCacheFollowsNamesAndSwitchesButNoOtherValue(t *testing.T) {
	dir := t.TempDir()
	cache := func(env ...string) schemaCache {
		return newSchemaCache(engine.Site{CacheDir: dir, Env: env}, aws, "abc")
	}
	cache("TOKEN=one", "BETA=false").store(largeCatalog())
	for _, c := range []struct {
		env    []string
		cached bool
	}{
		{[]string{"BETA=false", "TOKEN=two"}, true},
		{[]string{"BETA=true", "TOKEN=one", "BETA=false"}, true},
		{[]string{"TOKEN=one", "BETA=tRuE"}, false},
		{[]string{"TOKEN=", "BETA=false"}, false},
		{[]string{"BETA=false"}, false},
		{[]string{"TOKEN=one", "BETA=false", "REGION=x"}, false},
	} {
		equal(t, fmt.Sprint(c.env), cache(c.env...).load() != nil, c.cached)
	}

	for i := range 2 * maxEnvironments {
		cache(fmt.Sprintf("V%d=x", i)).store(largeCatalog())
	}
	equal(t, "files", len(must(os.ReadDir(filepath.Dir(cache().path)))), maxEnvironments)
}

func TestAProviderThatIsNotKnownIsAlwaysAsked(t *testing.T) {
	cache := newSchemaCache(engine.Site{CacheDir: t.TempDir()}, "registry.opentofu.org/vmware/vcd", "abc")
	cache.store(largeCatalog())
	equal(t, "loaded", cache.load(), nil)
}
