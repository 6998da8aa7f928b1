package commands

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/flotilla-iac/flotilla/test/harness"
)

const issuedToken = "issued-token"

// tokenHost is a private registry that hands out tokens by OAuth, and has one module.
type tokenHost struct {
	*httptest.Server
	name       string
	challenges sync.Map
}

func startTokenHost(t *testing.T, services string) (*tokenHost, *harness.Project) {
	t.Parallel()
	h := new(tokenHost)
	routes := http.NewServeMux()
	routes.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) { answerJSON(w, services) })
	routes.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		h.challenges.Store(r.FormValue("code_challenge"), true)
		back := url.Values{"state": {r.FormValue("state")}, "code": {"the-code"}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if _, proven := h.challenges.Load(oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))); !proven || r.FormValue("code") != "the-code" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		answerJSON(w, `{"access_token": "`+issuedToken+`", "token_type": "bearer"}`)
	})
	routes.HandleFunc("/api/ping", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/api/account/details", private(`{"data": {"id": "user-1", "type": "users", "attributes": {"username": "ada"}}}`))
	routes.HandleFunc("/modules/acme/net/sim/versions", private(`{"modules": [{"versions": [{"version": "1.0.0"}]}]}`))
	h.Server = httptest.NewTLSServer(routes)
	t.Cleanup(h.Close)
	h.name = strings.TrimPrefix(h.URL, "https://")

	p := harness.NewProject(t, fmt.Sprintf("module \"net\" {\n source = \"%s/acme/net/sim\"\n version = \"2.0.0\"\n}", h.name))
	p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.Certificate().Raw})))
	p.Env = append(p.Env, "SSL_CERT_FILE="+p.Path("ca.pem"), "TF_CLI_CONFIG_FILE=", "BROWSER=true")
	return h, p
}

func answerJSON(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, text)
}

func private(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+issuedToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		answerJSON(w, text)
	}
}

func typeIn(t *testing.T, to *harness.Process, text string) {
	if _, err := io.WriteString(to.Stdin, text); err != nil {
		t.Fatal(err)
	}
}

func TestLoginByOAuthAndLogout(t *testing.T) {
	h, p := startTokenHost(t, `{"modules.v1": "/modules/", "login.v1": {"client": "cli", "authz": "/authorize", "token": "/token"}}`)
	p.Flotilla("get").Exits(1).Says("401", "flotilla login")
	p.Flotilla("login", h.name).Exits(1).Says("Login cancelled")

	login := p.Start("login", h.name)
	typeIn(t, login, "yes\n")
	login.WaitFor("Waiting for the host")
	page, err := h.Client().Get(regexp.MustCompile(`https://\S+/authorize\S+`).FindString(login.Output()))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	if result := login.Wait().OK(); strings.Contains(result.Stdout+result.Stderr, issuedToken) {
		t.Errorf("the token is shown:\n%s", result)
	}
	if info, err := os.Stat(filepath.Join(p.Home, ".terraform.d", "credentials.tfrc.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the credentials file is %v, %v", info, err)
	}
	// The registry now answers, though it lacks the version.
	p.Flotilla("get").Exits(1).Says("2.0.0")

	p.Flotilla("logout", h.name).OK().Says("removed")
	p.Flotilla("get").Exits(1).Says("401")
	p.Flotilla("logout", h.name).OK().Says("No credentials")
}

func TestLoginWithAPastedToken(t *testing.T) {
	h, p := startTokenHost(t, `{"tfe.v2": "/api/"}`)
	paste := func(token string) harness.Result {
		login := p.Start("login", h.name)
		typeIn(t, login, "yes\n"+token+"\n")
		return login.Wait()
	}
	paste("mistyped").Exits(1).Says("does not accept")
	p.Flotilla("logout", h.name).OK().Says("No credentials")
	paste(issuedToken).OK().Says("ada")
	p.Flotilla("logout", h.name).OK().Says("removed")
}
