package checkpoint

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/pulumi/state/record"
)

const sample = `{"version": 3, "deployment": {"resources": [
	{"urn": "urn:pulumi:dev::demo::pulumi:providers:toy::default", "custom": true, "id": "p", "type": "pulumi:providers:toy"},
	{"urn": "urn:pulumi:dev::demo::toy:index:Thing::a", "custom": true, "id": "new", "type": "toy:index:Thing",
	 "provider": "urn:pulumi:dev::demo::pulumi:providers:toy::default::p", "sourcePosition": "project:///index.ts#3",
	 "customTimeouts": {"create": 60}, "protect": true,
	 "outputs": {
		"key": {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": "{\"a\":[1]}"},
		"ratio": {"4dabf18193072939515e22adb298388d": "8ad145fe-0d11-4827-bfd7-1abcbf086f5c", "value": "7ff0000000000000"}}},
	{"urn": "urn:pulumi:dev::demo::toy:index:Thing::a", "custom": true, "id": "old", "type": "toy:index:Thing", "delete": true,
	 "provider": "urn:pulumi:dev::demo::pulumi:providers:toy::default::p"}]}}`

func noKey(*SecretsProvider, string) (string, error) { return "", errors.New("no key") }

func roundTrip(data []byte) ([]byte, error) {
	in, err := Import(data, noKey)
	if err != nil {
		return nil, err
	}
	stack, err := record.Load(in.Records)
	if err != nil {
		panic(err) // What Import accepts must be readable once it is stored.
	}
	file, err := Export(stack, nil, nil, func(text string) (string, string, error) { return "plaintext", text, nil })
	if err != nil {
		return nil, err
	}
	return json.Marshal(file)
}

func TestAFileComesBackAsItWent(t *testing.T) {
	data, err := roundTrip([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	var got, want struct{ Deployment struct{ Resources []any } }
	if err := errors.Join(json.Unmarshal(data, &got), json.Unmarshal([]byte(sample), &want)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", data)
	}
}

func TestAFileThatIsNotWholeIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`"version": 3`, `"version": 5`, "version 5"},
		{`"deployment"`, `"resources"`, "no deployment"},
		{`"id": "p"`, `"id": "other"`, "which the file lacks"},
		{`"delete": true`, `"taint": true`, "comes twice"},
		{`"protect": true`, `"parent": "urn:pulumi:dev::demo::a:b:C::lost"`, "which the file lacks"},
		{`"protect": true`, `"viewOf": "x"`, "views are not supported"},
		{`"plaintext"`, `"ciphertext"`, "no key"},
	} {
		if _, err := Import([]byte(strings.Replace(sample, c[0], c[1], 1)), noKey); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want an error with %q", c[1], err, c[2])
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, err := roundTrip(data); err == nil && !json.Valid(first) {
			t.Errorf("exported %s", first)
		}
	})
}
