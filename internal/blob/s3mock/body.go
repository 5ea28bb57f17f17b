package s3mock

import (
	"bufio"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
)

// readBody returns the content of a request, and checks its MD5 if it has one.
func readBody(r *http.Request) ([]byte, error) {
	var body io.Reader = r.Body
	if strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		// The aws-chunked encoding is that of HTTP, with each chunk's signature
		// as a chunk extension. The trailing checksum is not checked.
		body = httputil.NewChunkedReader(bufio.NewReader(body))
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, Error{http.StatusBadRequest, "IncompleteBody", fmt.Sprint("Reading the body failed: ", err)}
	}
	if want := r.Header.Get("Content-Md5"); want != "" {
		if sum := md5.Sum(content); want != base64.StdEncoding.EncodeToString(sum[:]) {
			return nil, Error{http.StatusBadRequest, "BadDigest", "The body does not match its Content-MD5."}
		}
	}
	return content, nil
}
