package servers

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"
	"testing"
)

// The storage account in the settings of Azure.
const (
	azureAccount = "flotilla"
	azureKey     = "dGVzdA=="
	azureHost    = azureAccount + ".blob.example.test"
)

// Azure starts a fake of Blob Storage. It also answers for a cloud's metadata, its Entra ID
// and its resource manager.
func Azure(t testing.TB) *Server {
	f := newFront()
	f.service = fakeAzure{f, map[string]string{}}
	return azureServer(t, f)
}

func azureServer(t testing.TB, f *front) *Server {
	return &Server{Type: "azurerm", front: f, Env: listenAsEveryHost(t, f), Settings: Object{
		"storage_account_name": azureAccount, "container_name": Bucket, "key": Key,
		"metadata_host": "metadata.example.test", "access_key": azureKey, "use_cli": false,
	}}
}

type fakeAzure struct {
	*front
	leases map[string]string
}

func (fakeAzure) describe(r *Request) {
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	r.Key = cmp.Or(key, r.URL.Query().Get("prefix"))
}

func (fakeAzure) refuse(w http.ResponseWriter, _ Request, status int, code string) {
	usual := map[int]string{403: "AuthorizationPermissionMismatch", 412: "ConditionNotMet", 503: "ServerBusy"}
	w.Header().Set("X-Ms-Error-Code", cmp.Or(code, usual[status], "InternalError"))
	w.WriteHeader(status)
}

func (f fakeAzure) serve(w http.ResponseWriter, r Request) {
	switch container, key, _ := strings.Cut(r.URL.Path[1:], "/"); {
	case r.Host != azureHost:
		serveAzureCloud(w, r)
	case container != Bucket:
		f.refuse(w, r, http.StatusNotFound, "ContainerNotFound")
	case key == "":
		f.list(w, r)
	default:
		if status, code := f.precondition(r); status != 0 {
			f.refuse(w, r, status, code)
			return
		}
		f.serveBlob(w, r)
	}
}

func serveAzureCloud(w http.ResponseWriter, r Request) {
	const login = "https://login.example.test/"
	answer := Object{}
	switch path := r.URL.Path; {
	case path == "/metadata/endpoints":
		answer = Object{
			"resourceManager": "https://management.example.test/", "suffixes": Object{"storage": "example.test"},
			"authentication": Object{"loginEndpoint": login, "audiences": []string{"https://management.example.test/"}},
		}
	case strings.HasSuffix(path, "/openid-configuration"):
		tenant := "https://" + r.Host + "/" + strings.Split(path, "/")[1]
		answer = Object{"issuer": tenant + "/v2.0", "authorization_endpoint": tenant + "/authorize", "token_endpoint": tenant + "/token"}
	case strings.HasSuffix(path, "/token"):
		answer = Object{"access_token": "entra", "token_type": "Bearer", "expires_in": 3600}
	case strings.HasSuffix(path, "/listKeys"):
		answer = Object{"keys": []Object{{"value": azureKey}}}
	case path == "/oidc":
		answer = Object{"value": "from-the-runner"}
	}
	replyJSON(w, http.StatusOK, answer)
}

func blobTag(o *object) string { return fmt.Sprintf(`"0x%X"`, o.number) }

func (f fakeAzure) precondition(r Request) (status int, code string) {
	there := f.objects[r.Key]
	part := r.URL.Query().Get("comp")
	match := r.Header.Get("If-Match")
	given := r.Header.Get("X-Ms-Lease-Id")
	lease := f.leases[r.Key]
	switch {
	case there == nil && (r.Method != http.MethodPut || part != ""):
		return http.StatusNotFound, "BlobNotFound"
	case there != nil && r.Header.Get("If-None-Match") == "*":
		return http.StatusConflict, "BlobAlreadyExists"
	case match != "" && (there == nil || match != blobTag(there)):
		return http.StatusPreconditionFailed, "ConditionNotMet"
	case part == "lease", given == lease:
	case lease == "":
		return http.StatusPreconditionFailed, "LeaseNotPresentWithBlobOperation"
	case given != "":
		return http.StatusPreconditionFailed, "LeaseIdMismatchWithBlobOperation"
	case r.Method != http.MethodGet && r.Method != http.MethodHead && part != "snapshot":
		return http.StatusPreconditionFailed, "LeaseIdMissing"
	}
	return 0, ""
}

func (f fakeAzure) serveBlob(w http.ResponseWriter, r Request) {
	there := f.objects[r.Key]
	switch part := r.URL.Query().Get("comp"); {
	case part == "lease":
		f.serveLease(w, r)
	case part == "snapshot":
		f.put("snapshot:"+r.Key+blobTag(there), there.data, there.header)
		w.WriteHeader(http.StatusCreated)
	case part == "metadata":
		w.Header().Set("ETag", blobTag(f.put(r.Key, there.data, r.Header)))
	case r.Method == http.MethodPut:
		w.Header().Set("ETag", blobTag(f.put(r.Key, r.Data, r.Header)))
		w.WriteHeader(http.StatusCreated)
	case r.Method == http.MethodDelete:
		delete(f.objects, r.Key)
		delete(f.leases, r.Key)
		w.WriteHeader(http.StatusAccepted)
	default:
		for name, values := range there.header {
			if strings.HasPrefix(name, "X-Ms-Meta-") {
				w.Header()[name] = values
			}
		}
		sum := md5.Sum(there.data)
		w.Header().Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
		w.Header().Set("Content-Length", fmt.Sprint(len(there.data)))
		w.Header().Set("ETag", blobTag(there))
		w.Header().Set("X-Ms-Lease-Status", map[bool]string{true: "unlocked", false: "locked"}[f.leases[r.Key] == ""])
		reply(w, http.StatusOK, there.data)
	}
}

func (f fakeAzure) serveLease(w http.ResponseWriter, r Request) {
	lease := f.leases[r.Key]
	given := r.Header.Get("X-Ms-Lease-Id")
	proposed := r.Header.Get("X-Ms-Proposed-Lease-Id")
	status := http.StatusOK
	switch action := r.Header.Get("X-Ms-Lease-Action"); {
	case action == "acquire" && lease != "" && lease != proposed:
		f.refuse(w, r, http.StatusConflict, "LeaseAlreadyPresent")
		return
	case action == "acquire":
		status = http.StatusCreated
	case lease == "":
		f.refuse(w, r, http.StatusConflict, "LeaseNotPresentWithLeaseOperation")
		return
	case action == "break":
		status = http.StatusAccepted
	case given != lease && proposed != lease:
		f.refuse(w, r, http.StatusConflict, "LeaseIdMismatchWithLeaseOperation")
		return
	}
	f.leases[r.Key] = proposed
	w.Header().Set("X-Ms-Lease-Id", proposed)
	w.WriteHeader(status)
}

func (f fakeAzure) list(w http.ResponseWriter, r Request) {
	keys, next := f.page(r.Key, r.URL.Query().Get("marker"))
	fmt.Fprint(w, "<EnumerationResults><Blobs>")
	for _, key := range keys {
		fmt.Fprintf(w, "<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified></Properties></Blob>",
			html.EscapeString(key), f.objects[key].written.Format(http.TimeFormat))
	}
	fmt.Fprintf(w, "</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", html.EscapeString(next))
}
