package servers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"
)

// GCS starts a fake of Cloud Storage. It also answers for Google's hosts that give tokens.
func GCS(t testing.TB) *Server {
	f := newFront()
	f.service = fakeGCS{f}
	address := listen(t, f)
	return &Server{
		Type: "gcs", URL: address, front: f, Env: listenAsEveryHost(t, f),
		Settings: Object{"bucket": Bucket, "prefix": "team/app", "access_token": "test", "storage_custom_endpoint": address + "/storage/v1/"},
	}
}

type fakeGCS struct{ *front }

// place gives the bucket and the key, in a path of the JSON API or of the XML API.
func (fakeGCS) place(r Request) (bucket, key string) {
	if _, rest, ok := strings.Cut(r.URL.Path, "/storage/v1/b/"); ok {
		bucket, key, _ = strings.Cut(rest, "/o")
		return bucket, strings.TrimPrefix(key, "/")
	}
	bucket, key, _ = strings.Cut(r.URL.Path[1:], "/")
	return bucket, key
}

func (f fakeGCS) describe(r *Request) {
	_, key := f.place(*r)
	r.Key = cmp.Or(key, r.URL.Query().Get("prefix"))
	if !strings.HasPrefix(r.URL.Path, "/upload/") {
		return
	}
	_, params, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	must(err)
	parts := multipart.NewReader(bytes.NewReader(r.Data), params["boundary"])
	next := func() []byte {
		part, err := parts.NextPart()
		must(err)
		data, err := io.ReadAll(part)
		must(err)
		return data
	}
	var described struct{ Name string }
	must(json.Unmarshal(next(), &described))
	r.Key = described.Name
	r.Data = next()
}

func (fakeGCS) refuse(w http.ResponseWriter, _ Request, status int, code string) {
	replyJSON(w, status, Object{"error": Object{"code": status, "message": cmp.Or(code, http.StatusText(status))}})
}

func (f fakeGCS) serve(w http.ResponseWriter, r Request) {
	switch bucket, key := f.place(r); {
	case r.URL.Path == "/token":
		// Such a token is renewed for every request.
		f.writes++
		replyJSON(w, http.StatusOK, Object{"access_token": fmt.Sprint("key", f.writes), "token_type": "Bearer", "expires_in": 1})
	case strings.HasSuffix(r.URL.Path, ":generateAccessToken"):
		replyJSON(w, http.StatusOK, Object{"accessToken": "impersonated", "expireTime": time.Now().Add(time.Hour)})
	case bucket != Bucket:
		f.refuse(w, r, http.StatusNotFound, "The specified bucket does not exist.")
	case key == "" && r.Method == http.MethodGet:
		f.list(w, r)
	default:
		f.serveObject(w, r)
	}
}

func (f fakeGCS) resource(key string) Object {
	o := f.objects[key]
	return Object{"bucket": Bucket, "name": key, "generation": fmt.Sprint(o.number), "size": fmt.Sprint(len(o.data)), "timeCreated": o.written}
}

func (f fakeGCS) serveObject(w http.ResponseWriter, r Request) {
	const customerKey = "X-Goog-Encryption-Key"
	there := f.objects[r.Key]
	generation := "0"
	if there != nil {
		generation = fmt.Sprint(there.number)
	}
	switch query := r.URL.Query(); {
	case there == nil && r.Method != http.MethodPost:
		f.refuse(w, r, http.StatusNotFound, "No such object")
	case query.Has("ifGenerationMatch") && query.Get("ifGenerationMatch") != generation:
		f.refuse(w, r, http.StatusPreconditionFailed, "")
	case r.Method == http.MethodPost:
		f.put(r.Key, r.Data, r.Header)
		replyJSON(w, http.StatusOK, f.resource(r.Key))
	case r.Method == http.MethodDelete:
		delete(f.objects, r.Key)
		w.WriteHeader(http.StatusNoContent)
	case query.Get("alt") == "json":
		replyJSON(w, http.StatusOK, f.resource(r.Key))
	case there.header.Get(customerKey) != r.Header.Get(customerKey):
		f.refuse(w, r, http.StatusBadRequest, "The object is encrypted with another key")
	default:
		w.Header().Set("X-Goog-Generation", generation)
		reply(w, http.StatusOK, there.data)
	}
}

func (f fakeGCS) list(w http.ResponseWriter, r Request) {
	query := r.URL.Query()
	keys, next := f.page(r.Key, query.Get("pageToken"))
	var items []Object
	for _, key := range keys {
		if query.Get("delimiter") == "" || !strings.Contains(key[len(r.Key):], "/") {
			items = append(items, f.resource(key))
		}
	}
	replyJSON(w, http.StatusOK, Object{"items": items, "nextPageToken": next})
}
