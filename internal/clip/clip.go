// Package clip bounds the length of text that is stored or sent, such as an
// error message. Jobs link it, so it imports only the standard library.
package clip

import "strings"

const ellipsis = "…"

// Text returns text as valid UTF-8, which protobuf requires, in at most limit
// bytes. Longer text is cut between two characters and ends with an ellipsis,
// for which limit must leave three bytes.
func Text(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// Middle is like Text, but it keeps both ends and cuts out the middle. A failure's
// message starts with what failed, and its last lines most often say why.
func Middle(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= limit {
		return text
	}
	start := Text(text, max(limit/2, len(ellipsis)))
	return start + strings.ToValidUTF8(text[len(text)-(limit-len(start)):], "")
}
