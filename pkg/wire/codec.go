// Package wire is the form of Flotilla's messages: versioned msgpack frames that
// carry a trace context, the NATS subjects they travel on, the splitting of
// large messages, and decoding that a hostile length or depth cannot exhaust.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// maxDepth is far above the deepest real provider schema.
const maxDepth = 1000

// scratch holds buffers of up to maxScratch bytes. Encodings are often kept for a
// whole run, so each is copied out, without the room that a grown buffer has to spare.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const maxScratch = 256 << 10

// Marshal encodes v as msgpack. Integers take the fewest bytes, and the keys of
// map[string]string, map[string]bool and map[string]any are sorted.
func Marshal(v any) ([]byte, error) {
	buf := scratch.Get().(*bytes.Buffer)
	buf.Reset()
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.UseCompactInts(true)
	enc.SetSortMapKeys(true)
	if err := enc.Encode(v); err != nil {
		return nil, fmt.Errorf("encoding %T: %w", v, err)
	}
	if buf.Cap() > maxScratch {
		return buf.Bytes(), nil
	}
	defer scratch.Put(buf)
	return bytes.Clone(buf.Bytes()), nil
}

// Unmarshal decodes one msgpack value into v, ignoring unknown fields. Before it
// allocates anything it refuses data that claims more content than it has, is
// nested more than 1,000 deep, or goes on after the value.
func Unmarshal(data []byte, v any) (err error) {
	if err := check(data); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	// The library panics on some well-formed input, such as a list as a map's key.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("malformed message: %v", p)
		}
	}()
	if err := msgpack.Unmarshal(data, v); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	return nil
}

var errShort = errors.New("it claims more content than it holds")

// check walks the structure of data without decoding it.
func check(data []byte) error {
	// owed counts the values still to come at each open level.
	owed := append(make([]uint64, 0, 32), 1)
	for len(owed) > 0 {
		top := len(owed) - 1
		if owed[top] == 0 {
			owed = owed[:top]
			continue
		}
		owed[top]--
		size, children, err := header(data)
		if err != nil {
			return err
		}
		if size+children > uint64(len(data)) {
			return errShort
		}
		data = data[size:]
		if children > 0 {
			if len(owed) > maxDepth {
				return fmt.Errorf("it is nested more than %d deep", maxDepth)
			}
			owed = append(owed, children)
		}
	}
	if len(data) > 0 {
		return fmt.Errorf("%d bytes follow its end", len(data))
	}
	return nil
}

// header returns the size of the first value without its children, and their number.
func header(data []byte) (size, children uint64, err error) {
	if len(data) == 0 {
		return 0, 0, errShort
	}
	code := uint64(data[0])
	// length reads the big-endian number of the given width that follows the code.
	length := func(width uint64) (n uint64) {
		if uint64(len(data)) <= width {
			err = errShort
			return 0
		}
		for _, b := range data[1 : 1+width] {
			n = n<<8 | uint64(b)
		}
		return n
	}
	switch {
	case code <= 0x7f, code >= 0xe0, code == 0xc0, code == 0xc2, code == 0xc3: // small integer, nil, bool
		size = 1
	case code <= 0x8f: // small map
		size, children = 1, 2*(code&0x0f)
	case code <= 0x9f: // small array
		size, children = 1, code&0x0f
	case code <= 0xbf: // short string
		size = 1 + code&0x1f
	case code == 0xc1:
		err = errors.New("it is not msgpack")
	case code <= 0xc6: // bytes
		width := uint64(1) << (code - 0xc4)
		size = 1 + width + length(width)
	case code <= 0xc9: // extension
		width := uint64(1) << (code - 0xc7)
		size = 2 + width + length(width)
	case code <= 0xcb: // float
		size = 1 + 4<<(code-0xca)
	case code <= 0xd3: // integer
		size = 1 + 1<<((code-0xcc)%4)
	case code <= 0xd8: // extension of fixed size
		size = 2 + 1<<(code-0xd4)
	case code <= 0xdb: // string
		width := uint64(1) << (code - 0xd9)
		size = 1 + width + length(width)
	case code <= 0xdd: // array
		width := uint64(2) << (code - 0xdc)
		size, children = 1+width, length(width)
	default: // map
		width := uint64(2) << (code - 0xde)
		size, children = 1+width, 2*length(width)
	}
	return size, children, err
}
