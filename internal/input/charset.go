package input

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// CheckEncoding reports whether name is a valid --encoding.
func CheckEncoding(name string) error {
	_, err := charsetByName(name)
	return err
}

// charsetByName returns nil where bytes pass unchanged.
func charsetByName(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	// The web's names include the everyday ones (cp1252, sjis), and IANA's the rest.
	charset, _ := htmlindex.Get(name)
	if registered, _ := ianaindex.IANA.Encoding(name); charset == nil {
		charset = registered
	}
	switch charset {
	case nil, encoding.Replacement:
		return nil, badf("unknown --encoding %q; use a name such as latin1, windows-1252, shift_jis, gbk or utf-16le", name)
	case unicode.UTF8:
		return nil, nil
	}
	return charset, nil
}

// byteOrderMarks overrule --encoding. UTF-32's comes first, as it starts with UTF-16's.
var byteOrderMarks = []struct {
	mark    string
	charset encoding.Encoding
}{
	{"\xef\xbb\xbf", nil},
	{"\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM)},
	{"\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM)},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)},
}

func charsetByHead(head []byte, named encoding.Encoding) encoding.Encoding {
	for _, bom := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(bom.mark)) {
			return bom.charset
		}
	}
	return named
}
