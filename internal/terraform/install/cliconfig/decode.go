package cliconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	svchost "github.com/hashicorp/terraform-svchost"
)

// The file is in HCL 1: dev_overrides has quoted argument names, which HCL 2 refuses.
type fileSyntax struct {
	PluginCache string                    `hcl:"plugin_cache_dir"`
	TrustCache  bool                      `hcl:"plugin_cache_may_break_dependency_lock_file"`
	Credentials map[string]map[string]any `hcl:"credentials"`
	Hosts       map[string]*struct {
		Services map[string]any `hcl:"services"`
	} `hcl:"host"`
	Helpers map[string]*struct {
		Args []string `hcl:"args"`
	} `hcl:"credentials_helper"`
	Protocols struct {
		Retries *int `hcl:"retry_count"`
		Seconds *int `hcl:"request_timeout_seconds"`
	} `hcl:"registry_protocols"`
}

func (c *Config) decode(name string, data []byte) (err error) {
	// The HCL 1 library panics on some malformed files.
	defer func() {
		if recover() != nil {
			err = errors.New("the file is not valid HCL")
		}
	}()
	tree, err := hcl.ParseBytes(data)
	if err != nil {
		return err
	}
	var file fileSyntax
	if err := hcl.DecodeObject(&file, tree); err != nil {
		return err
	}
	if err := c.merge(name, file); err != nil {
		return err
	}
	return c.decodeInstallation(tree.Node.(*ast.ObjectList).Filter("provider_installation"))
}

func (c *Config) merge(from string, file fileSyntax) error {
	if c.PluginCache == "" && file.PluginCache != "" {
		c.PluginCache = c.abs(os.Expand(file.PluginCache, c.env.Get))
	}
	c.TrustCache = c.TrustCache || file.TrustCache
	c.setPatience(file.Protocols.Retries, file.Protocols.Seconds)
	for name, block := range file.Credentials {
		host, err := svchost.ForComparison(name)
		if err != nil {
			return fmt.Errorf("credentials %q: %w", name, err)
		}
		c.tokens[host.String()], _ = block["token"].(string)
		c.tokenFiles[host.String()] = from
	}
	for name, block := range file.Hosts {
		host, err := svchost.ForComparison(name)
		if err != nil {
			return fmt.Errorf("host %q: %w", name, err)
		}
		c.Services[host.String()] = block.Services
	}
	for name, block := range file.Helpers {
		if c.helper != nil {
			return errors.New("only one credentials_helper block is allowed")
		}
		c.helper = append([]string{name}, block.Args...)
	}
	return nil
}

func (c *Config) decodeInstallation(blocks *ast.ObjectList) error {
	if len(blocks.Items) == 0 {
		return nil
	}
	if c.Methods != nil {
		return errors.New("only one provider_installation block is allowed")
	}
	var methods []*ast.ObjectItem
	whole := 0
	for _, block := range blocks.Items {
		body, ok := block.Val.(*ast.ObjectType)
		switch {
		case len(block.Keys) > 0: // The JSON form folds each method into its parent.
			methods = append(methods, block)
		case !ok:
			return errors.New("provider_installation must be a block")
		default:
			methods = append(methods, body.List.Items...)
			whole++
		}
	}
	if whole > 1 {
		return errors.New("only one provider_installation block is allowed")
	}
	c.Methods = []Method{}
	for _, item := range methods {
		kind := fmt.Sprint(item.Keys[0].Token.Value())
		if err := c.decodeMethod(Kind(kind), item.Val); err != nil {
			return fmt.Errorf("line %d: %s: %w", item.Val.Pos().Line, kind, err)
		}
	}
	return nil
}

func (c *Config) decodeMethod(kind Kind, body ast.Node) error {
	if kind == "dev_overrides" {
		return c.decodeOverrides(body)
	}
	var args struct {
		Path    string   `hcl:"path"`
		URL     string   `hcl:"url"`
		Include []string `hcl:"include"`
		Exclude []string `hcl:"exclude"`
		Retries *int     `hcl:"download_retry_count"`
		Trusted bool     `hcl:"trust_all_hashes"`
	}
	if err := hcl.DecodeObject(&args, body); err != nil {
		return err
	}
	m := Method{Kind: kind, Retries: args.Retries, Trusted: args.Trusted}
	switch kind {
	case Direct:
	case FilesystemMirror:
		if args.Path == "" {
			return errors.New("the argument path is required")
		}
		m.Location = c.abs(args.Path)
	case NetworkMirror:
		if !strings.HasPrefix(args.URL, "https://") {
			return errors.New("the argument url must be an https: URL")
		}
		m.Location = strings.TrimSuffix(args.URL, "/") + "/"
	case OCIMirror:
	default:
		return errors.New("there is no such installation method")
	}
	var includeErr, excludeErr error
	m.include, includeErr = parsePatterns(args.Include)
	m.exclude, excludeErr = parsePatterns(args.Exclude)
	c.Methods = append(c.Methods, m)
	return errors.Join(includeErr, excludeErr)
}

func (c *Config) decodeOverrides(body ast.Node) error {
	var dirs map[string]string
	if err := hcl.DecodeObject(&dirs, body); err != nil {
		return err
	}
	for source, dir := range dirs {
		p, err := parsePattern(source)
		if err != nil || strings.Contains(source, "*") {
			return fmt.Errorf("%q is not a provider's source address", source)
		}
		c.Overrides[strings.Join(p[:], "/")] = c.abs(dir)
	}
	return nil
}
