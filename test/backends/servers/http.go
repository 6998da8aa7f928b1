package servers

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

// HTTP starts a server of the http backend's protocol, which checks a lock's id on writes.
// Every path is a state; its lock is the object with ".lock" added.
func HTTP(t testing.TB) *Server {
	f := newFront()
	f.service = fakeREST{f}
	address := listen(t, f)
	state := address + "/" + Key
	return &Server{Type: "http", URL: address, front: f, Settings: Object{
		"address": state, "lock_address": state, "unlock_address": state, "username": "ci", "password": "test", "retry_wait_min": 0,
	}}
}

type fakeREST struct{ *front }

func (fakeREST) describe(r *Request) { r.Key = strings.TrimPrefix(r.URL.Path, "/") }

func (fakeREST) refuse(w http.ResponseWriter, _ Request, status int, _ string) { w.WriteHeader(status) }

func lockID(info []byte) string {
	var lock struct{ ID string }
	must(json.Unmarshal(info, &lock))
	return lock.ID
}

func (f fakeREST) serve(w http.ResponseWriter, r Request) {
	lock := f.objects[r.Key+".lock"]
	id := r.URL.Query().Get("ID")
	if r.Method == "UNLOCK" {
		id = lockID(r.Data)
	}
	switch user, password, _ := r.BasicAuth(); {
	case user != "ci" || password != "test":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodGet && f.objects[r.Key] == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		reply(w, http.StatusOK, f.objects[r.Key].data)
	case lock != nil && lockID(lock.data) != id:
		reply(w, http.StatusLocked, lock.data)
	case r.Method == "LOCK":
		f.put(r.Key+".lock", r.Data, r.Header)
	case r.Method == "UNLOCK":
		delete(f.objects, r.Key+".lock")
	case r.Method == http.MethodDelete:
		delete(f.objects, r.Key)
	default:
		f.put(r.Key, r.Data, r.Header)
	}
}
