package servers

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"
)

// The names in the settings of the servers that have them.
const (
	Bucket  = "states"
	Key     = "team/app.tfstate"
	Table   = "locks"
	Account = "123456789012"
)

// S3 starts a fake of S3, DynamoDB and STS. The settings use the lock file; for the
// table, add With("dynamodb_table", Table). Its items are objects under "dynamodb:".
func S3(t testing.TB) *Server {
	f := newFront()
	f.service = fakeAWS{f}
	return awsServer(t, f)
}

func awsServer(t testing.TB, f *front) *Server {
	address := listen(t, f)
	return &Server{
		Type: "s3", URL: address, front: f,
		Settings: Object{
			"bucket": Bucket, "key": Key, "region": "us-east-1", "use_lockfile": true, "use_path_style": true,
			"endpoints":  Object{"s3": address, "dynamodb": address, "sts": address, "iam": address},
			"access_key": "test", "secret_key": "test",
			"skip_credentials_validation": true, "skip_requesting_account_id": true, "skip_metadata_api_check": true,
		},
		Env: []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull},
	}
}

type fakeAWS struct{ *front }

type attributes map[string]struct{ S string }

// tableRequest is the parts of DynamoDB's requests that backends use.
type tableRequest struct {
	TableName, ConditionExpression       string
	Key, Item, ExpressionAttributeValues attributes
}

func isTable(r Request) bool { return r.Header.Get("X-Amz-Target") != "" }
func isSTS(r Request) bool   { return r.URL.Path == "/" && !isTable(r) }

func (fakeAWS) describe(r *Request) {
	switch {
	case isTable(*r):
		var body tableRequest
		must(json.Unmarshal(r.Data, &body))
		_, r.Action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		r.Key = cmp.Or(body.Key["LockID"].S, body.Item["LockID"].S)
	case isSTS(*r):
		form, _ := url.ParseQuery(string(r.Data))
		r.Action = form.Get("Action")
	default:
		_, key, _ := strings.Cut(r.URL.Path[1:], "/")
		r.Key = cmp.Or(key, r.URL.Query().Get("prefix"), append(batchKeys(*r), "")[0])
	}
}

func batchKeys(r Request) []string {
	var batch struct {
		Keys []string `xml:"Object>Key"`
	}
	if r.URL.Query().Has("delete") {
		must(xml.Unmarshal(r.Data, &batch))
	}
	return batch.Keys
}

func (fakeAWS) refuse(w http.ResponseWriter, r Request, status int, code string) {
	usual := map[int]string{403: "AccessDenied", 412: "PreconditionFailed", 501: "NotImplemented", 503: "SlowDown"}
	code = cmp.Or(code, usual[status], "InternalError")
	body := fmt.Sprintf("<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	switch {
	case isTable(r):
		body = fmt.Sprintf(`{"__type":%q,"message":"refused"}`, code)
	case isSTS(r):
		body = "<ErrorResponse>" + body + "</ErrorResponse>"
	}
	reply(w, status, []byte(body))
}

func (f fakeAWS) serve(w http.ResponseWriter, r Request) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case isTable(r):
		f.serveTable(w, r)
	case isSTS(r):
		f.serveSTS(w, r)
	case bucket != Bucket:
		f.refuse(w, r, http.StatusNotFound, "NoSuchBucket")
	case key != "":
		f.serveObject(w, r)
	case r.Method == http.MethodGet:
		f.list(w, r)
	default:
		for _, key := range batchKeys(r) {
			delete(f.objects, key)
		}
		fmt.Fprint(w, "<DeleteResult/>")
	}
}

func (o *object) etag() string { return fmt.Sprintf(`"%x"`, md5.Sum(o.data)) }

func (f fakeAWS) serveObject(w http.ResponseWriter, r Request) {
	const customerKey = "X-Amz-Server-Side-Encryption-Customer-Key"
	there := f.objects[r.Key]
	match := r.Header.Get("If-Match")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case there == nil && (reads || match != ""):
		f.refuse(w, r, http.StatusNotFound, "NoSuchKey")
	case match != "" && match != there.etag(), there != nil && r.Header.Get("If-None-Match") == "*":
		f.refuse(w, r, http.StatusPreconditionFailed, "")
	case r.Header.Get(copySource) != "":
		f.copy(w, r)
	case r.Method == http.MethodPut:
		w.Header().Set("ETag", f.put(r.Key, r.Data, r.Header).etag())
	case r.Method == http.MethodDelete:
		delete(f.objects, r.Key)
		w.WriteHeader(http.StatusNoContent)
	case there.header.Get(customerKey) != r.Header.Get(customerKey):
		f.refuse(w, r, http.StatusBadRequest, "InvalidRequest")
	default:
		w.Header().Set("ETag", there.etag())
		w.Header().Set("Last-Modified", there.written.Format(http.TimeFormat))
		w.Header().Set("Content-Length", fmt.Sprint(len(there.data)))
		reply(w, http.StatusOK, there.data)
	}
}

const copySource = "X-Amz-Copy-Source"

func (f fakeAWS) copy(w http.ResponseWriter, r Request) {
	name, err := url.PathUnescape(r.Header.Get(copySource))
	source := f.objects[strings.TrimPrefix(name, Bucket+"/")]
	if err != nil || source == nil {
		f.refuse(w, r, http.StatusNotFound, "NoSuchKey")
		return
	}
	f.put(r.Key, source.data, r.Header)
	fmt.Fprint(w, "<CopyObjectResult/>")
}

func (f fakeAWS) list(w http.ResponseWriter, r Request) {
	keys, next := f.page(r.Key, r.URL.Query().Get("continuation-token"))
	fmt.Fprintf(w, "<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", next != "", html.EscapeString(next))
	for _, key := range keys {
		fmt.Fprintf(w, "<Contents><Key>%s</Key><LastModified>%s</LastModified></Contents>", html.EscapeString(key), f.objects[key].written.Format(time.RFC3339))
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (f fakeAWS) serveTable(w http.ResponseWriter, r Request) {
	var body tableRequest
	must(json.Unmarshal(r.Data, &body))
	key := "dynamodb:" + r.Key
	var there attributes
	if o := f.objects[key]; o != nil {
		must(json.Unmarshal(o.data, &there))
	}
	answer := Object{}
	switch {
	case body.TableName != Table:
		f.refuse(w, r, http.StatusBadRequest, "ResourceNotFoundException")
		return
	case !body.holds(there):
		f.refuse(w, r, http.StatusBadRequest, "ConditionalCheckFailedException")
		return
	case r.Action == "PutItem":
		f.put(key, encode(body.Item), r.Header)
	case r.Action == "DeleteItem":
		delete(f.objects, key)
	case there != nil:
		answer["Item"] = there
	}
	replyJSON(w, http.StatusOK, answer)
}

func (t tableRequest) holds(there attributes) bool {
	if name, ok := strings.CutPrefix(t.ConditionExpression, "attribute_not_exists("); ok {
		_, exists := there[strings.TrimSuffix(name, ")")]
		return !exists
	}
	name, value, _ := strings.Cut(t.ConditionExpression, " = ")
	return there[name] == t.ExpressionAttributeValues[value]
}

// serveSTS gives each role new credentials, whose keys are ROLE1, ROLE2 and so on.
func (f fakeAWS) serveSTS(w http.ResponseWriter, r Request) {
	result := "<Account>" + Account + "</Account><Arn>arn:aws:iam::" + Account + ":user/test</Arn>"
	if r.Action != "GetCallerIdentity" {
		f.writes++
		result = fmt.Sprintf("<Credentials><AccessKeyId>ROLE%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"+
			"<Expiration>%s</Expiration></Credentials>", f.writes, f.now().Add(time.Hour).Format(time.RFC3339))
	}
	fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", r.Action, result)
}
