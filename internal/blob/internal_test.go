package blob

import (
	"slices"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

func (s *S3) Endpoint() string { return s.endpoint }

func TestPartsStayWithinS3Limits(t *testing.T) {
	var total int64
	for i := range maxParts {
		size := partBytes(i)
		if total += size; size < 5<<20 || size > 5<<30 {
			t.Fatalf("part %d has %d bytes", i, size)
		}
	}
	if total < 2<<40 {
		t.Errorf("the largest object is %d bytes", total)
	}
}

// This builds the list of sources and asks none of them.
func TestMachineRoleIsOnlyForAWS(t *testing.T) {
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		t.Setenv(name, "")
	}
	for _, c := range []struct {
		host, disabled string
		want           bool
	}{{"s3.amazonaws.com", "", true}, {"s3.amazonaws.com", "true", false}, {"127.0.0.1", "", false}} {
		t.Setenv("AWS_EC2_METADATA_DISABLED", c.disabled)
		got := slices.ContainsFunc(credentialSources(c.host), func(p credentials.Provider) bool {
			_, isRole := p.(*credentials.IAM)
			return isRole
		})
		if got != c.want {
			t.Errorf("%+v: asks for a role: %v", c, got)
		}
	}
}
