package s3mock_test

import (
	"maps"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
)

// Tests rely on the mock to refuse what S3 refuses, so the transcript has each
// refusal beside the call that succeeds.
func TestATranscriptOfRequests(t *testing.T) {
	const (
		helloETag = `"5d41402abc4b2a76b9719d911017c592"`
		first     = "?uploadId=upload-00000001"
		second    = "?uploadId=upload-00000002"
		partOne   = "<Part><PartNumber>1</PartNumber><ETag>" + helloETag + "</ETag></Part>"
		partTwo   = "<Part><PartNumber>2</PartNumber><ETag>" + helloETag + "</ETag></Part>"
	)
	server := s3mock.New("b")
	for _, step := range []struct {
		request, header, body string
		status                int
		reply                 string
	}{
		{"GET /other/a", "", "", 404, "NoSuchBucket"},
		{"PUT /b/a", "If-Match: *", "hello", 404, "NoSuchKey"},
		{"PUT /b/a", "Content-MD5: AAAA", "hello", 400, "BadDigest"},
		{"PUT /b/a", "X-Amz-Content-Sha256: STREAMING-X", "2;chunk-signature=0\r\nhe\r\n3\r\nllo\r\n0\r\nsum:0\r\n\r\n", 200, ""},
		{"PUT /b/a", "If-None-Match: *", "other", 412, "PreconditionFailed"},
		{"GET /b/a", `If-Match: "0"`, "", 412, "PreconditionFailed"},
		{"GET /b/a", "If-Match: " + helloETag, "", 200, "hello"},
		{"GET /b/a", "Range: bytes=3-9", "", 206, "lo"},
		{"GET /b/a", "Range: bytes=5-", "", 416, "InvalidRange"},
		{"PUT /b/d/1", "X-Amz-Copy-Source: b/a", "", 200, "<CopyObjectResult>"},
		{"GET /b?list-type=2&max-keys=1", "", "", 200, "<NextContinuationToken>a<"},
		{"GET /b?list-type=2&delimiter=/&continuation-token=a", "", "", 200, "false</IsTruncated><CommonPrefixes><Prefix>d/<"},
		{"POST /b/a?uploads", "", "", 200, "upload-00000001"},
		{"PUT /b/a" + first + "&partNumber=1", "", "hello", 200, ""},
		{"POST /b/a" + first, "", "<a>" + partTwo + "</a>", 400, "InvalidPart"},
		{"PUT /b/a" + first + "&partNumber=2", "X-Amz-Copy-Source: /b/d%2F1", "", 200, "<CopyPartResult>"},
		{"GET /b/a" + first + "&part-number-marker=1", "", "", 200, "</IsTruncated><Part><PartNumber>2<"},
		{"POST /b/a" + first, "", "<a>" + partOne + partTwo + "</a>", 400, "EntityTooSmall"},
		{"POST /b/a" + first, "If-None-Match: *", "<a>" + partOne + "</a>", 412, "PreconditionFailed"},
		{"POST /b?delete", "", "<Delete><Object><Key>a</Key></Object></Delete>", 200, "<Deleted><Key>a<"},
		{"POST /b/a" + first, "If-None-Match: *", "<a>" + partOne + "</a>", 200, "-1&#34;</ETag>"},
		{"DELETE /b/a" + first, "", "", 404, "NoSuchUpload"},
		{"DELETE /b/d/1", "", "", 204, ""},
		{"POST /b/c?uploads", "", "", 200, "upload-00000002"},
		{"PUT /b/c" + second + "&partNumber=0", "", "", 400, "InvalidArgument"},
		{"GET /b?uploads", "", "", 200, "<Key>c</Key><UploadId>upload-00000002<"},
	} {
		method, target, _ := strings.Cut(step.request, " ")
		request, reply := httptest.NewRequest(method, target, strings.NewReader(step.body)), httptest.NewRecorder()
		if name, value, ok := strings.Cut(step.header, ": "); ok {
			request.Header.Set(name, value)
		}
		if server.ServeHTTP(reply, request); reply.Code != step.status || !strings.Contains(reply.Body.String(), step.reply) {
			t.Fatalf("%s %s: got %d %s, want %d with %s", step.request, step.header, reply.Code, reply.Body, step.status, step.reply)
		}
	}
	if expired := server.ExpireUploads(); len(expired) != 1 || len(server.Uploads("b")) != 0 {
		t.Errorf("the uploads of %q expired, and those of %q are left", expired, server.Uploads("b"))
	}
	if objects := server.Objects("b", ""); !maps.Equal(objects, map[string]string{"a": "hello"}) {
		t.Errorf("the bucket holds %q", objects)
	}
}
