package logincmd

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/flotilla-iac/flotilla/internal/terraform/install/registry"
)

// authorize gets a token by OAuth's authorization code grant, with a proof key.
func (h *host) authorize(ctx context.Context, service *registry.LoginService) (string, error) {
	listener, err := listen(ctx, service.Ports)
	if err != nil {
		return "", err
	}
	state := rand.Text()
	answers := make(chan url.Values, 1)
	server := &http.Server{Handler: callback(state, answers), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	defer server.Close()

	client := oauth2.Config{
		ClientID: service.Client, Scopes: service.Scopes,
		Endpoint:    oauth2.Endpoint{AuthURL: service.Authorize, TokenURL: service.Token, AuthStyle: oauth2.AuthStyleInParams},
		RedirectURL: fmt.Sprintf("http://localhost:%d/login", listener.Addr().(*net.TCPAddr).Port),
	}
	proof := oauth2.GenerateVerifier()
	h.browse(client.AuthCodeURL(state, oauth2.S256ChallengeOption(proof)))
	h.UI.Printf("Waiting for the host to signal that the login has succeeded...\n")
	var answer url.Values
	select {
	case answer = <-answers:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if answer.Get("code") == "" {
		return "", fmt.Errorf("the host has refused: %s %s", answer.Get("error"), answer.Get("error_description"))
	}
	token, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(proof))
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

// listen takes a free port on loopback, within the host's range if it has one.
func listen(ctx context.Context, ports []uint16) (listener net.Listener, err error) {
	var first, last int
	if len(ports) > 0 {
		if len(ports) != 2 || ports[0] < 1024 || ports[0] > ports[1] {
			return nil, fmt.Errorf("the host gives the ports %v, which are not a range from 1024 up", ports)
		}
		first = int(ports[0])
		last = int(ports[1])
	}
	for port := first; port <= last; port++ {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", fmt.Sprintf("127.0.0.1:%d", port))
		if err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free for the browser to come back to: %w", first, last, err)
}

// callback passes on the first request that belongs to this login.
func callback(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("state") != state {
			http.Error(w, "This is not the login that Flotilla is waiting for.", http.StatusBadRequest)
			return
		}
		// The page is whole before the server is closed.
		const page = "You may close this page and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = io.WriteString(w, page)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.Form:
		default:
		}
	}
}
