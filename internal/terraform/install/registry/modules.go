package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// ModuleVersions lists the versions of a module, whose name is namespace/name/system.
func (c *Client) ModuleVersions(ctx context.Context, host, name string) ([]string, error) {
	base, err := c.Service(ctx, host, "modules.v1")
	if err != nil {
		return nil, err
	}
	var answer struct {
		Modules []struct {
			Versions versionList `json:"versions"`
		} `json:"modules"`
	}
	if _, err := c.getJSON(ctx, base.JoinPath(name, "versions"), host, &answer); err != nil || len(answer.Modules) == 0 {
		return nil, err
	}
	return answer.Modules[0].Versions.texts(), nil
}

// ModuleLocation returns the source address at which a version of a module is kept, and
// whether the registry wants its token to be sent there.
func (c *Client) ModuleLocation(ctx context.Context, host, name, version string) (address string, withToken bool, err error) {
	base, err := c.Service(ctx, host, "modules.v1")
	if err != nil {
		return "", false, err
	}
	doc, err := c.Get(ctx, base.JoinPath(name, version, "download"), host)
	if err != nil {
		return "", false, err
	}
	var answer struct {
		Location  string `json:"location"`
		WithToken bool   `json:"use_registry_credentials"`
	}
	if json.Unmarshal(doc.Body, &answer) != nil || answer.Location == "" {
		answer.Location = doc.Header.Get("X-Terraform-Get")
	}
	address, err = doc.Locate(answer.Location)
	return address, answer.WithToken, err
}

// Locate makes absolute a module's source address that the document gave.
func (d Document) Locate(location string) (string, error) {
	if location == "" {
		return "", fmt.Errorf("%s does not say where the module is", Redact(d.URL))
	}
	if strings.HasPrefix(location, "/") || strings.HasPrefix(location, "./") || strings.HasPrefix(location, "../") {
		u, err := resolve(d.URL, location)
		if err != nil {
			return "", err
		}
		return u.String(), nil
	}
	return location, nil
}
