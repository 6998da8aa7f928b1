package vcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// settings are the arguments of the vcd provider that the adapter needs.
type settings struct {
	URL          string `json:"url"`
	User         string `json:"user"`
	Password     string `json:"password"`
	AuthType     string `json:"auth_type"`
	Token        string `json:"token"`
	APIToken     string `json:"api_token"`
	APITokenFile string `json:"api_token_file"`
	Org          string `json:"org"`
	SysOrg       string `json:"sysorg"`
	VDC          string `json:"vdc"`
	Separator    string `json:"import_separator"`
	Unverified   *bool  `json:"allow_unverified_ssl"`
}

// withEnvironment fills in what is left out, as the provider does.
func (s settings) withEnvironment(getenv func(string) string) settings {
	for name, field := range map[string]*string{
		"URL": &s.URL, "USER": &s.User, "PASSWORD": &s.Password, "AUTH_TYPE": &s.AuthType,
		"TOKEN": &s.Token, "API_TOKEN": &s.APIToken, "API_TOKEN_FILE": &s.APITokenFile,
		"ORG": &s.Org, "SYS_ORG": &s.SysOrg, "VDC": &s.VDC, "IMPORT_SEPARATOR": &s.Separator,
	} {
		*field = cmp.Or(*field, getenv("VCD_"+name))
	}
	if s.Unverified == nil {
		unverified, _ := strconv.ParseBool(getenv("VCD_ALLOW_UNVERIFIED_SSL"))
		s.Unverified = &unverified
	}
	s.SysOrg, s.Separator = cmp.Or(s.SysOrg, s.Org), cmp.Or(s.Separator, ".")
	return s
}

func (s settings) system() bool { return strings.EqualFold(s.SysOrg, "System") }

func (c *client) login(ctx context.Context) error {
	switch kind := cmp.Or(c.AuthType, "integrated"); {
	case kind == "api_token_file":
		var file struct {
			Token string `json:"refresh_token"`
		}
		data, err := os.ReadFile(c.APITokenFile)
		if err != nil {
			return err
		}
		if json.Unmarshal(data, &file) != nil || file.Token == "" {
			return fmt.Errorf("%s is not JSON with a refresh_token", c.APITokenFile)
		}
		return c.exchange(ctx, file.Token)
	case kind == "api_token" || kind == "integrated" && c.APIToken != "":
		return c.exchange(ctx, c.APIToken)
	case kind == "token" || kind == "integrated" && c.Token != "":
		c.bearer = c.Token
		return nil
	case kind == "integrated":
		return c.openSession(ctx)
	}
	return fmt.Errorf("the auth_type %q is not supported; use integrated, token, api_token or api_token_file", c.AuthType)
}

const sessionsPath = "/cloudapi/1.0.0/sessions"

func (c *client) openSession(ctx context.Context) error {
	path := sessionsPath
	if c.system() {
		path += "/provider"
	}
	header, _, err := c.send(ctx, http.MethodPost, path, nil, func(r *http.Request) {
		r.SetBasicAuth(c.User+"@"+c.SysOrg, c.Password)
	})
	if err != nil {
		return err
	}
	if c.bearer = header.Get("X-VMWARE-VCLOUD-ACCESS-TOKEN"); c.bearer == "" {
		return errors.New("the answer has no access token")
	}
	c.ownSession = true
	return nil
}

// exchange gets a bearer token for an API token.
func (c *client) exchange(ctx context.Context, apiToken string) error {
	path := "/oauth/tenant/" + url.PathEscape(c.SysOrg) + "/token"
	if c.system() {
		path = "/oauth/provider/token"
	}
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {apiToken}}
	_, body, err := c.send(ctx, http.MethodPost, path, []byte(form.Encode()), func(r *http.Request) {
		r.Header.Del("Authorization")
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	})
	if err != nil {
		return err
	}
	var grant struct {
		Token string `json:"access_token"`
	}
	if json.Unmarshal(body, &grant) != nil || grant.Token == "" {
		return errors.New("the answer has no access token")
	}
	c.bearer = grant.Token
	return nil
}

func (c *client) logout(ctx context.Context) {
	if c.ownSession {
		_, _, _ = c.send(ctx, http.MethodDelete, sessionsPath+"/current", nil, nil) // Failing that, it times out.
	}
}
