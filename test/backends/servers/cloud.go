package servers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// The names in the settings of Cloud.
const (
	CloudHost    = "cloud.example.test"
	Organization = "acme"
	// OnServer is a workspace that is there from the start, and whose execution mode is remote.
	OnServer = "on-server"
)

// Cloud starts a fake of the API behind the cloud block. The settings name the workspace
// "app". Workspaces that are made run locally, and their states are objects under their names.
func Cloud(t testing.TB) *Server {
	f := newFront()
	f.service = fakeCloud{f, map[string]*workspace{OnServer: {mode: "remote"}}}
	return &Server{Type: "cloud", front: f, Env: listenAsEveryHost(t, f), Settings: Object{
		"hostname": CloudHost, "organization": Organization, "token": "test", "workspaces": Object{"name": "app"},
	}}
}

// Remote is Cloud with the remote backend's settings.
func Remote(t testing.TB) *Server {
	s := Cloud(t)
	s.Type = "remote"
	return s
}

type fakeCloud struct {
	*front
	workspaces map[string]*workspace
}

// workspace has its name for an id.
type workspace struct {
	mode, reason, lineage string
	locked                bool
	serial                int
	tags                  []string
	outputs               []byte
}

// cloudRequest is the parts of the API's requests that backends use.
type cloudRequest struct {
	Reason string
	Data   struct {
		Attributes struct {
			Name, Lineage, Reason string
			Serial                int
			Force                 bool
			State                 []byte
			Outputs               []byte `json:"json-state-outputs"`
		}
		Relationships struct {
			Tags struct {
				Data []struct{ Attributes struct{ Name string } }
			}
		}
	}
}

// describe takes the workspace for the key, and what follows it in the path for the action.
func (fakeCloud) describe(r *Request) {
	_, rest, _ := strings.Cut(r.URL.Path, "/workspaces/")
	var action string
	r.Key, action, _ = strings.Cut(rest, "/")
	r.Action = cmp.Or(action, r.Method)
}

func (fakeCloud) refuse(w http.ResponseWriter, _ Request, status int, code string) {
	replyJSON(w, status, Object{"errors": []Object{{"status": fmt.Sprint(status), "title": cmp.Or(code, http.StatusText(status))}}})
}

func resource(kind, id string, attributes Object) Object {
	return Object{"type": kind, "id": id, "attributes": attributes}
}

func (f fakeCloud) resource(name string) Object {
	w := f.workspaces[name]
	return resource("workspaces", name, Object{
		"name": name, "execution-mode": w.mode, "operations": w.mode != "local", "terraform-version": "latest",
		"locked": w.locked, "locked-reason": w.reason, "tag-names": w.tags, "permissions": Object{"can-update": true},
	})
}

func (f fakeCloud) serve(w http.ResponseWriter, r Request) {
	var body cloudRequest
	_ = json.Unmarshal(r.Data, &body) // a request may have no body, or a list
	w.Header().Set("TFP-API-Version", "2.6")
	organization := "/api/v2/organizations/" + Organization
	switch path := r.URL.Path; {
	case path == "/.well-known/terraform.json":
		replyJSON(w, http.StatusOK, Object{"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/", "state.v2": "/api/v2/"})
	case r.Header.Get("Authorization") != "Bearer test":
		f.refuse(w, r, http.StatusUnauthorized, "")
	case path == "/api/v2/ping":
		w.WriteHeader(http.StatusNoContent)
	case path == organization+"/entitlement-set":
		replyJSON(w, http.StatusOK, Object{"data": resource("entitlement-sets", "all", Object{"operations": true})})
	case path == organization+"/workspaces" && r.Method == http.MethodGet:
		f.list(w, r)
	case path == organization+"/workspaces" && f.workspaces[body.Data.Attributes.Name] == nil:
		made := &workspace{mode: "local"}
		for _, tag := range body.Data.Relationships.Tags.Data {
			made.tags = append(made.tags, tag.Attributes.Name)
		}
		f.workspaces[body.Data.Attributes.Name] = made
		replyJSON(w, http.StatusCreated, Object{"data": f.resource(body.Data.Attributes.Name)})
	case f.workspaces[r.Key] == nil:
		f.refuse(w, r, http.StatusNotFound, "")
	case strings.Contains(r.Action, "state"):
		f.serveState(w, r, body)
	default:
		f.serveWorkspace(w, r, body)
	}
}

func (f fakeCloud) list(w http.ResponseWriter, r Request) {
	query := r.URL.Query()
	found := []Object{}
	for _, name := range slices.Sorted(maps.Keys(f.workspaces)) {
		lacks := func(tag string) bool { return tag != "" && !slices.Contains(f.workspaces[name].tags, tag) }
		if strings.Contains(name, query.Get("search[name]")) && !slices.ContainsFunc(strings.Split(query.Get("search[tags]"), ","), lacks) {
			found = append(found, f.resource(name))
		}
	}
	replyJSON(w, http.StatusOK, Object{"data": found, "meta": Object{"pagination": Object{"current-page": 1, "total-pages": 1}}})
}

func (f fakeCloud) serveWorkspace(w http.ResponseWriter, r Request, body cloudRequest) {
	there := f.workspaces[r.Key]
	switch r.Action {
	case http.MethodDelete:
		delete(f.workspaces, r.Key)
		delete(f.objects, r.Key)
		w.WriteHeader(http.StatusNoContent)
		return
	case "actions/lock", "actions/unlock", "actions/force-unlock":
		locks := r.Action == "actions/lock"
		if there.locked == locks {
			f.refuse(w, r, http.StatusConflict, "")
			return
		}
		there.locked = locks
		there.reason = cmp.Or(body.Reason, body.Data.Attributes.Reason)
	}
	replyJSON(w, http.StatusOK, Object{"data": f.resource(r.Key)})
}

func (f fakeCloud) serveState(w http.ResponseWriter, r Request, body cloudRequest) {
	there := f.workspaces[r.Key]
	state := f.objects[r.Key]
	next := body.Data.Attributes
	switch {
	case r.Method == http.MethodGet && state == nil:
		f.refuse(w, r, http.StatusNotFound, "")
		return
	case r.Action == "state":
		reply(w, http.StatusOK, state.data)
		return
	case r.Action == "current-state-version-outputs":
		replyJSON(w, http.StatusOK, Object{"data": outputResources(there.outputs)})
		return
	case r.Method == http.MethodGet:
	case next.State == nil:
		// These words tell the SDK that a server takes no separate upload.
		f.refuse(w, r, http.StatusUnprocessableEntity, "param is missing or the value is empty: state")
		return
	case !there.locked, state != nil && !next.Force && (next.Lineage != there.lineage || next.Serial <= there.serial):
		f.refuse(w, r, http.StatusConflict, "the workspace is not locked, or the state does not follow the last")
		return
	default:
		state = f.put(r.Key, next.State, r.Header)
		there.lineage = next.Lineage
		there.serial = next.Serial
		there.outputs = next.Outputs
	}
	replyJSON(w, http.StatusOK, Object{"data": resource("state-versions", fmt.Sprint("sv-", state.number), Object{
		"serial": there.serial, "hosted-state-download-url": "https://" + CloudHost + "/api/v2/workspaces/" + r.Key + "/state",
	})})
}

func outputResources(encoded []byte) []Object {
	var outputs map[string]Object
	must(json.Unmarshal(encoded, &outputs))
	all := []Object{}
	for name, output := range outputs {
		all = append(all, resource("state-version-outputs", name, Object{"name": name, "value": output["value"], "detailed-type": output["type"]}))
	}
	return all
}
