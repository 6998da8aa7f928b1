package syntax

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// maxDataDepth leaves room for a state file to hold a value of MaxDepth together with its type.
const maxDataDepth = 1024

// DecodeJSON returns the text of a JSON file that a program wrote, such as a state.
// It does not check the syntax.
func DecodeJSON(name string, data []byte) ([]byte, diag.List) {
	return decodeJSON(name, data, maxDataDepth, nil)
}

// CheckJSON refuses the argument of jsondecode if it is beyond a limit.
func CheckJSON(text []byte) error {
	if _, diags := measureJSON(text, MaxDepth, nil); diags != nil {
		return errors.New(strings.ToLower(diags[0].Summary + ": " + strings.TrimSuffix(diags[0].Detail, ".")))
	}
	return nil
}

func decodeJSON(name string, data []byte, maxDepth int, checkString func([]byte) diag.List) ([]byte, diag.List) {
	text, diags := textfile.Decode(name, data)
	if diags != nil {
		return nil, diags
	}
	if offset, diags := measureJSON(text, maxDepth, checkString); diags != nil {
		return nil, diag.List{diags[0].At(textfile.Place(name, text, offset))}
	}
	return text, nil
}

// measureJSON gives the offset at which a limit is passed. checkString gets each string with its quotation marks.
func measureJSON(text []byte, maxDepth int, checkString func([]byte) diag.List) (int, diag.List) {
	var open []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '[', '{':
			open = append(open, c+2) // each closer is two above its opener
			if len(open) > maxDepth {
				return i, tooDeep(maxDepth)
			}
		case ']', '}':
			open = bytes.TrimSuffix(open, text[i:i+1])
		case '"':
			end := endOfString(text, i)
			if checkString != nil {
				if diags := checkString(text[i:end]); diags != nil {
					return i, diags
				}
			}
			i = end - 1
		case 'e', 'E':
			if hugeExponent.Match(text[i:]) {
				return i, outOfRange()
			}
		}
	}
	return 0, nil
}

// endOfString stops at a control character too, as HCL's JSON scanner does.
func endOfString(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch c := text[i]; {
		case c < ' ':
			return i
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(text) && text[i+1] >= ' ':
			i++
		}
	}
	return len(text)
}

// checkJSONTemplate checks a string that HCL may later parse as a template.
func checkJSONTemplate(quoted []byte) diag.List {
	var s string
	if len(quoted) < MaxDepth || json.Unmarshal(quoted, &s) != nil {
		return nil // the parser reports a malformed string
	}
	if !strings.Contains(s, "${") && !strings.Contains(s, "%{") {
		return nil
	}
	_, diags := checkHCL(hclsyntax.LexTemplate, []byte(s), "", hcl.InitialPos)
	return diags
}
