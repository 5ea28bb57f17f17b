package hadoop

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/internal/blob/s3test"
)

func parseOnS3(properties string) (*CommandLine, error) {
	args := []string{"-input", "s3a://in/logs", "-output", "s3a://out/counts"}
	for property := range strings.FieldsSeq(properties) {
		args = append(args, "-D", property)
	}
	return Parse(args)
}

func TestS3PropertiesThatWouldChangeTheResultAreRefusedByName(t *testing.T) {
	s3test.NewMock(t)
	for _, property := range []string{
		"fs.s3a.endpoint=http://127.0.0.1:1", "fs.s3a.bucket.in.endpoint=s3.amazonaws.com", "fs.s3a.secret.key=TOPSECRET",
		"fs.s3n.awsAccessKeyId=TOPSECRET", "fs.s3a.assumed.role.arn=arn", "fs.s3a.aws.credentials.provider=com.example.Vault",
		"fs.s3a.encryption.algorithm=SSE-C", "fs.s3a.bucket.in.encryption.algorithm=CSE-KMS", "fs.s3.cse.enabled=true",
		"fs.s3a.requester.pays.enabled=true", "fs.s3a.acl.default=PublicRead",
	} {
		name, _, _ := strings.Cut(property, "=")
		_, err := parseOnS3(property)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != ExitInvalid ||
			!strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "TOPSECRET") {
			t.Errorf("%s: %v", property, err)
		}
		mustParse(t, "-D "+property) // It means nothing to a job on local files.
	}
}

func TestS3PropertiesThatAgreeWithTheEnvironmentAreAccepted(t *testing.T) {
	s3test.NewMock(t)
	_, err := parseOnS3("fs.s3a.endpoint=" + strings.TrimPrefix(os.Getenv("AWS_ENDPOINT_URL"), "http://") +
		" fs.s3a.access.key=" + s3test.AccessKey + " fs.s3a.bucket.unused.endpoint=elsewhere fs.s3a.path.style.access=true fs.s3a.threads.max=9" +
		" fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,com.amazonaws.auth.profile.ProfileCredentialsProvider")
	must(t, err)
}

func TestEncryptionPropertiesAreHonoured(t *testing.T) {
	for properties, want := range map[string]client.Encryption{
		"fs.s3a.server-side-encryption-algorithm=AES256":                                                 {Method: "AES256"},
		"fs.s3.enableServerSideEncryption=true fs.s3.serverSideEncryption.kms.keyId=k":                   {Method: "aws:kms", KMSKey: "k"},
		"fs.s3a.encryption.algorithm=SSE-KMS fs.s3a.encryption.key=k":                                    {Method: "aws:kms", KMSKey: "k"},
		"fs.s3a.encryption.algorithm=AES256 fs.s3a.bucket.out.server-side-encryption-algorithm=DSSE-KMS": {Method: "aws:kms:dsse"},
		"fs.s3a.bucket.in.encryption.algorithm=SSE-KMS":                                                  {},
	} {
		job, err := parseOnS3(properties)
		must(t, err)
		expect(t, properties, job.Encryption, want)
	}
}
