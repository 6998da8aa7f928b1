package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
)

// policy lets the page load nothing but its own files, and lets no text become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// loopbackNames are the hosts that the page may be asked for, on any port, so that it can be
// forwarded. Any other is a site that has pointed its own name at this machine.
var loopbackNames = []string{"127.0.0.1", "localhost", "::1"}

// admit sets the headers of every answer, and refuses what another site has sent.
func admit(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	origin := r.Header.Get("Origin")
	switch {
	case !slices.Contains(loopbackNames, (&url.URL{Host: r.Host}).Hostname()):
		writeProblem(w, http.StatusForbidden, problem{"refused", "the page is served only as 127.0.0.1 or localhost"})
	case origin != "" && origin != "http://"+r.Host:
		writeProblem(w, http.StatusForbidden, problem{"refused", "the request comes from another site"})
	default:
		return true
	}
	return false
}

// door knows the token. That travels in a header and never in a cookie, which a browser
// would also send to every other port of the machine.
type door struct {
	token string
	// ticket can be traded for the token, once.
	ticket atomic.Pointer[string]
}

func newDoor() *door { return &door{token: rand.Text()} }

func (d *door) newTicket() string {
	ticket := rand.Text()
	d.ticket.Store(&ticket)
	return ticket
}

func bears(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}

func (d *door) private(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !bears(r, d.token) {
			refuseToken(w)
			return
		}
		next(w, r)
	}
}

func (d *door) trade(w http.ResponseWriter, r *http.Request) {
	ticket := d.ticket.Load()
	if ticket == nil || !bears(r, *ticket) || !d.ticket.CompareAndSwap(ticket, nil) {
		refuseToken(w)
		return
	}
	writeJSON(w, r, d.token)
}

func refuseToken(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	writeProblem(w, http.StatusUnauthorized, problem{"token", `open the link that "flotilla ui" has printed`})
}
