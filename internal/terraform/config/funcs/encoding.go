package funcs

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

func encodingFunctions() table {
	return table{
		"base64encode":     mapping("str", func(s string) (string, error) { return toBase64([]byte(s)), nil }),
		"base64decode":     mapping("str", base64Decode),
		"base64gzip":       mapping("str", base64Gzip),
		"base64gunzip":     mapping("str", base64Gunzip),
		"urlencode":        mapping("str", infallible(url.QueryEscape)),
		"urldecode":        mapping("str", url.QueryUnescape),
		"textencodebase64": define(cty.String, textEncode, text("string"), text("encoding")),
		"textdecodebase64": define(cty.String, textDecode, text("source"), text("encoding")),
	}
}

func toBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

func fromBase64(s string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return nil, fmt.Errorf("failed to decode base64 data: %w", err)
	}
	return data, nil
}

func base64Decode(s string) (string, error) {
	data, err := fromBase64(s)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the result of decoding the provided string is not valid UTF-8")
	}
	return string(data), err
}

// base64Gzip flushes before it closes, since other bytes than OpenTofu's would show as a change.
func base64Gzip(s string) (string, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, s)
	err = errors.Join(err, w.Flush(), w.Close())
	return toBase64(packed.Bytes()), err
}

// base64Gunzip unpacks twice, the first time only to measure.
func base64Gunzip(s string) (string, error) {
	packed, err := fromBase64(s)
	if err != nil {
		return "", err
	}
	if err := gunzip(io.Discard, packed); err != nil {
		return "", err
	}
	var out strings.Builder
	err = gunzip(&out, packed)
	return out.String(), err
}

func gunzip(w io.Writer, packed []byte) error {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	var size int64
	if err == nil {
		size, err = io.Copy(w, io.LimitReader(r, MaxStringSize+1))
	}
	if err != nil {
		return fmt.Errorf("failed to gunzip the data: %w", err)
	}
	return checkSize(float64(size))
}

func namedEncoding(name cty.Value) (encoding.Encoding, error) {
	e, err := ianaindex.IANA.Encoding(name.AsString())
	if err != nil || e == nil {
		return nil, function.NewArgErrorf(1, "%q is not a supported IANA encoding name or alias", name.AsString())
	}
	return e, nil
}

func textEncode(args []cty.Value) (cty.Value, error) {
	e, err := namedEncoding(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	data, err := e.NewEncoder().Bytes([]byte(args[0].AsString()))
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "the given string contains characters that cannot be represented in %s", args[1].AsString())
	}
	return cty.StringVal(toBase64(data)), nil
}

func textDecode(args []cty.Value) (cty.Value, error) {
	e, err := namedEncoding(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	data, err := fromBase64(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	decoded, err := e.NewDecoder().Bytes(data)
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
		return cty.NilVal, function.NewArgErrorf(0, "the given string contains symbols that are not defined for %s", args[1].AsString())
	}
	return cty.StringVal(string(decoded)), nil
}
