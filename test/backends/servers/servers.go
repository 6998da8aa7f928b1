// Package servers starts a local server for each remote backend. Those that need only Go
// are fakes of our own, which check no signature. With the build tag realtools there are
// real ones too.
package servers

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/flotilla-iac/flotilla/internal/store/backend"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends"
)

// Object is settings, in the types that encoding/json takes.
type Object = map[string]any

// Server is a running server, with settings that name one state on it.
type Server struct {
	// Type is the backend's, or "cloud".
	Type     string
	Settings Object
	// Env must be added to the environment of a program that uses the server.
	Env []string
	// URL is where the server answers in plain HTTP, if it does.
	URL string
	*front
}

// With gives the same server with a setting changed, or removed by nil.
func (s *Server) With(name string, value any) *Server {
	other := *s
	other.Settings = maps.Clone(s.Settings)
	other.Settings[name] = value
	if value == nil {
		delete(other.Settings, name)
	}
	return &other
}

// Value gives the settings as an object.
func (s *Server) Value() cty.Value {
	var value ctyjson.SimpleJSONValue
	must(json.Unmarshal(encode(s.Settings), &value))
	return value.Value
}

// Config gives the settings as an expression, for terraform_remote_state.
func (s *Server) Config() string { return string(hclwrite.TokensForValue(s.Value()).Bytes()) }

// Block gives a terraform block that declares the backend.
func (s *Server) Block() string {
	file := hclwrite.NewEmptyFile()
	block := hclwrite.NewBlock("backend", []string{s.Type})
	if s.Type == "cloud" {
		block = hclwrite.NewBlock("cloud", nil)
	}
	for name, value := range s.Value().Elements() {
		if name.AsString() != "workspaces" {
			block.Body().SetAttributeValue(name.AsString(), value)
			continue
		}
		workspaces := block.Body().AppendNewBlock("workspaces", nil).Body()
		for name, value := range value.Elements() {
			workspaces.SetAttributeValue(name.AsString(), value)
		}
	}
	file.Body().AppendNewBlock("terraform", nil).Body().AppendBlock(block)
	return string(file.Bytes())
}

// Try opens the backend in this process, with more variables.
func (s *Server) Try(t testing.TB, vars ...string) (backend.Backend, error) {
	dir := t.TempDir()
	env := backends.Env{Dir: dir, Vars: slices.Concat([]string{"HOME=" + dir}, s.Env, vars)}
	b, err := backends.Open(t.Context(), s.Type, s.Value(), env)
	if err == nil {
		t.Cleanup(func() { b.Close() })
	}
	return b, err
}

// Open opens the backend in this process.
func (s *Server) Open(t testing.TB, vars ...string) backend.Backend {
	t.Helper()
	b, err := s.Try(t, vars...)
	check(t, err)
	return b
}

// State opens a workspace's state, as a command of its own would.
func (s *Server) State(t testing.TB, workspace string) backend.State {
	t.Helper()
	state, err := s.Open(t).Open(t.Context(), workspace)
	check(t, err)
	t.Cleanup(func() { state.Close() })
	return state
}

// Request is a request on its way to a server.
type Request struct {
	*http.Request
	// Key is the object concerned, the prefix of a listing, or the LockID of an item in DynamoDB.
	Key string
	// Action is the operation of DynamoDB or STS, such as "PutItem"; otherwise it is the method.
	Action string
	Data   []byte
}

// Fault is what befalls a request. The zero value lets it through.
type Fault struct {
	Delay time.Duration
	// Status refuses the request, with the service's usual error for that status unless Code names another.
	Status int
	Code   string
	// Lose carries the request out, and then cuts the connection.
	Lose bool
}

// service is a fake, or a way to a real server.
type service interface {
	// describe fills in Key and Action.
	describe(*Request)
	serve(http.ResponseWriter, Request)
	refuse(w http.ResponseWriter, r Request, status int, code string)
}

// front stands before a service, and gives it one request at a time.
type front struct {
	service service
	hook    atomic.Pointer[func(Request) Fault]
	skew    atomic.Int64
	mu      sync.Mutex
	objects map[string]*object
	// writes numbers the objects.
	writes int64
}

type object struct {
	data    []byte
	written time.Time
	number  int64
	// header is the header of the request that wrote it.
	header http.Header
}

func newFront() *front { return &front{objects: map[string]*object{}} }

// Intercept has every later request pass through a function, which may block. It replaces
// the one before; nil removes it. PostgreSQL has no such thing.
func (f *front) Intercept(hook func(Request) Fault) { f.hook.Store(&hook) }

// Advance moves a fake's clock forward, so that everything in it is older.
func (f *front) Advance(by time.Duration) { f.skew.Add(int64(by)) }

// Objects gives everything that a fake holds, by key.
func (f *front) Objects() map[string][]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := map[string][]byte{}
	for key, o := range f.objects {
		all[key] = o.data
	}
	return all
}

// Put writes an object into a fake, behind the back of its clients.
func (f *front) Put(key string, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.put(key, data, http.Header{})
}

func (f *front) put(key string, data []byte, header http.Header) *object {
	f.writes++
	f.objects[key] = &object{data: data, written: f.now(), number: f.writes, header: header}
	return f.objects[key]
}

func (f *front) now() time.Time { return time.Now().Add(time.Duration(f.skew.Load())).UTC() }

// pageSize is small, so that tests meet a listing of several pages.
const pageSize = 100

// page gives the keys with a prefix that follow after, and where the next page starts.
func (f *front) page(prefix, after string) (keys []string, next string) {
	for key := range f.objects {
		if key > after && len(key) >= len(prefix) && key[:len(prefix)] == prefix {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	if len(keys) > pageSize {
		return keys[:pageSize], keys[pageSize-1]
	}
	return keys, ""
}

func (f *front) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	data, err := io.ReadAll(raw.Body)
	if err != nil {
		return
	}
	raw.Body = io.NopCloser(bytes.NewReader(data))
	r := Request{Request: raw, Action: raw.Method, Data: data}
	f.service.describe(&r)
	var fault Fault
	if hook := f.hook.Load(); hook != nil && *hook != nil {
		fault = (*hook)(r)
	}
	time.Sleep(fault.Delay)
	answer := f.answer(r, fault)
	if fault.Lose {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Date", f.now().Format(http.TimeFormat))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the client may have been killed
}

func (f *front) answer(r Request, fault Fault) *httptest.ResponseRecorder {
	f.mu.Lock()
	defer f.mu.Unlock()
	answer := httptest.NewRecorder()
	if fault.Status != 0 {
		f.service.refuse(answer, r, fault.Status, fault.Code)
	} else {
		f.service.serve(answer, r)
	}
	return answer
}

// listen serves plain HTTP on loopback until the test ends.
func listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func reply(w http.ResponseWriter, status int, body []byte) {
	w.WriteHeader(status)
	_, _ = w.Write(body) // it is a recorder
}

func replyJSON(w http.ResponseWriter, status int, body any) {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	reply(w, status, encode(body))
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
