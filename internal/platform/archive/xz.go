package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
)

var errXZ = errors.New("the xz stream is damaged, has a filter other than LZMA2, or needs a dictionary above 64 MiB")

// unxz looks at every block's header first, because the library allocates
// whatever dictionary a header asks for, up to 4 GiB.
func unxz(content *io.SectionReader) (io.Reader, error) {
	if !modestXZ(bufio.NewReader(io.NewSectionReader(content, 0, content.Size()))) {
		return nil, errXZ
	}
	return xz.ReaderConfig{SingleStream: true}.NewReader(bufio.NewReader(content))
}

func modestXZ(r *bufio.Reader) bool {
	var stream [12]byte
	if _, err := io.ReadFull(r, stream[:]); err != nil {
		return false
	}
	checkSize := map[byte]int{1: 4, 4: 8, 10: 32}[stream[7]]
	for {
		words, err := r.ReadByte()
		if err != nil || words == 0 {
			return err == nil
		}
		header := make([]byte, 4*int(words)+3)
		if _, err := io.ReadFull(r, header); err != nil || !modestBlock(header) {
			return false
		}
		size, err := skipChunks(r)
		if err != nil {
			return false
		}
		if _, err := r.Discard(-size&3 + checkSize); err != nil {
			return false
		}
	}
}

func modestBlock(header []byte) bool {
	const lzma2, dictionary64MiB = 0x21, 28
	flags, rest := header[0], header[1:]
	for _, hasSize := range []byte{0x40, 0x80} {
		if _, n := binary.Uvarint(rest); flags&hasSize != 0 && n > 0 {
			rest = rest[n:]
		}
	}
	return flags&3 == 0 && len(rest) >= 3 && rest[0] == lzma2 && rest[1] == 1 && rest[2] <= dictionary64MiB
}

// skipChunks passes over a block's LZMA2 data and returns its length.
func skipChunks(r *bufio.Reader) (total int, err error) {
	for {
		// An index and a footer follow the last chunk, so there are always five bytes.
		head, err := r.Peek(5)
		if err != nil {
			return 0, err
		}
		control, n := head[0], 1
		switch {
		case control >= 0xc0:
			n = 7 + int(binary.BigEndian.Uint16(head[3:]))
		case control >= 0x80:
			n = 6 + int(binary.BigEndian.Uint16(head[3:]))
		case control > 0:
			n = 4 + int(binary.BigEndian.Uint16(head[1:]))
		}
		total += n
		if _, err := r.Discard(n); err != nil || control == 0 {
			return total, err
		}
	}
}
