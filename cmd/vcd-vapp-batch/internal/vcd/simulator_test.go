package vcd_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// director simulates the endpoints of Cloud Director that the adapter uses, for
// one organisation "acme" with the vApp "web app" in the VDC "dc". A VM's name
// says what goes wrong with it: "fails", "broken" or "stays-off".
type director struct {
	*httptest.Server
	mu sync.Mutex
	// vms holds each VM's status.
	vms        map[string]int
	recomposes []string
	sessions   int
	// intercept may answer a request first.
	intercept func(w http.ResponseWriter, r *http.Request) bool

	token string
	tasks []*simTask
}

// simTask runs for two looks, then has its effect.
type simTask struct {
	looks   int
	effect  func() string
	failure string
}

const (
	vcloud = `xmlns="http://www.vmware.com/vcloud/v1.5"`
	// The public name in hrefs is not always the one that a client uses.
	public = "https://localhost:1"
)

func startDirector(t *testing.T) *director {
	d := &director{vms: map[string]int{"there": 4}, token: "given"}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /cloudapi/1.0.0/sessions", d.login("me@acme"))
	mux.HandleFunc("POST /cloudapi/1.0.0/sessions/provider", d.login("admin@System"))
	mux.HandleFunc("POST /oauth/tenant/acme/token", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("grant_type") != "refresh_token" || r.PostFormValue("refresh_token") != "api-token" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = fmt.Fprintf(w, `{"access_token":%q}`, d.token)
	})
	for pattern, handler := range map[string]http.HandlerFunc{
		"DELETE /cloudapi/1.0.0/sessions/current": func(http.ResponseWriter, *http.Request) { d.sessions-- },
		"GET /api/query":                             d.query,
		"GET /api/vApp/vapp-1":                       d.vApp,
		"POST /api/vApp/vapp-1/action/recomposeVApp": d.recompose,
		"POST /api/vApp/{vm}/power/action/powerOn":   d.powerOn,
		"GET /api/task/{n}":                          d.task,
		"GET /api/vAppTemplate/vappTemplate-t1": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `<VAppTemplate %s name="linux"><Children><Vm name="base" href="%s/api/vAppTemplate/vm-base"/></Children></VAppTemplate>`, vcloud, public)
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+d.token {
				fail(w, http.StatusUnauthorized, "UNAUTHORIZED", "not logged in")
				return
			}
			handler(w, r)
		})
	}
	d.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !strings.HasSuffix(r.Header.Get("Accept"), ";version=37.0") {
			w.WriteHeader(http.StatusNotAcceptable)
		} else if d.intercept == nil || !d.intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(d.Close)
	return d
}

func fail(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `<Error %s majorErrorCode="%d" minorErrorCode=%q message=%q/>`, vcloud, status, code, message)
}

func (d *director) login(who string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != who || password != "planted" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		d.sessions++
		d.token = who + "-token"
		w.Header().Set("X-VMWARE-VCLOUD-ACCESS-TOKEN", d.token)
	}
}

func (d *director) query(w http.ResponseWriter, r *http.Request) {
	kind, _, _ := strings.Cut(strings.TrimPrefix(r.URL.RawQuery, "type="), "&")
	_, filter, _ := strings.Cut(r.URL.RawQuery, "&filter=")
	if strings.HasPrefix(d.token, "admin") && kind != "organization" && r.Header.Get("X-VMWARE-VCLOUD-TENANT-CONTEXT") != "o1" {
		filter = "the administrator sees nothing as a tenant"
	}
	found, ok := map[string][2]string{
		"organization name==acme":                     {"acme", "/api/org/o1"},
		"vApp name==web%20app;vdcName==dc":            {"web app", "/api/vApp/vapp-1"},
		"vAppTemplate name==linux;catalogName==base":  {"linux", "/api/vAppTemplate/vappTemplate-t1"},
		"orgVdcStorageProfile name==fast;vdcName==dc": {"fast", "/api/vdcStorageProfile/s1"},
	}[kind+" "+filter]
	_, _ = fmt.Fprintf(w, `<References %s><Link rel="alternate" href="%s/api/query"/>`, vcloud, public)
	if ok {
		_, _ = fmt.Fprintf(w, `<Reference name=%q href=%q/>`, found[0], public+found[1])
	}
	_, _ = io.WriteString(w, `</References>`)
}

func (d *director) vApp(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintf(w, `<VApp %s name="web app" status="8"><Children>`, vcloud)
	for _, name := range slices.Sorted(maps.Keys(d.vms)) {
		_, _ = fmt.Fprintf(w, `<Vm name=%q status="%d" href="%s/api/vApp/vm-%s"/>`, name, d.vms[name], public, name)
	}
	_, _ = io.WriteString(w, `</Children></VApp>`)
}

func (d *director) recompose(w http.ResponseWriter, r *http.Request) {
	var params struct {
		XMLName xml.Name `xml:"http://www.vmware.com/vcloud/v1.5 RecomposeVAppParams"`
		Names   []string `xml:"SourcedItem>VmGeneralParams>Name"`
	}
	body, _ := io.ReadAll(r.Body)
	if err := xml.Unmarshal(body, &params); err != nil || r.Header.Get("Content-Type") != "application/vnd.vmware.vcloud.recomposeVAppParams+xml" {
		fail(w, http.StatusBadRequest, "BAD_REQUEST", "not RecomposeVAppParams")
		return
	}
	d.recomposes = append(d.recomposes, string(body))
	d.begin(w, func() (failure string) {
		for _, name := range params.Names {
			switch {
			case strings.HasPrefix(name, "fails"):
				failure = "out of storage"
			case name == "broken":
				d.vms[name], failure = -1, "out of storage"
			default:
				d.vms[name] = 8
			}
		}
		return failure
	})
}

func (d *director) powerOn(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.PathValue("vm"), "vm-")
	d.begin(w, func() string {
		if name == "stays-off" {
			return "no host has room"
		}
		d.vms[name] = 4
		return ""
	})
}

func (d *director) begin(w http.ResponseWriter, effect func() string) {
	d.tasks = append(d.tasks, &simTask{effect: effect})
	w.WriteHeader(http.StatusAccepted)
	_, _ = fmt.Fprintf(w, `<Task %s status="queued" href="%s/api/task/%d"/>`, vcloud, public, len(d.tasks)-1)
}

func (d *director) task(w http.ResponseWriter, r *http.Request) {
	var n int
	_, _ = fmt.Sscan(r.PathValue("n"), &n)
	t := d.tasks[n]
	if t.looks++; t.looks == 2 {
		t.failure = t.effect()
	}
	switch {
	case t.looks < 2:
		_, _ = fmt.Fprintf(w, `<Task %s status="running"/>`, vcloud)
	case t.failure != "":
		_, _ = fmt.Fprintf(w, `<Task %s status="error"><Error majorErrorCode="500" message=%q/></Task>`, vcloud, t.failure)
	default:
		_, _ = fmt.Fprintf(w, `<Task %s status="success"/>`, vcloud)
	}
}
