package blob

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/raftmr/raftmr/internal/blob/s3test"
)

func TestPartsStayWithinS3Limits(t *testing.T) {
	p := DefaultPartSizes
	var total int64
	for i := range p.Max {
		size := p.First << (i / p.PerDoubling)
		if total += size; size < minPartBytes || size > 5<<30 {
			t.Fatalf("part %d has %d bytes", i, size)
		}
	}
	if total < 2<<40 || p.Max > 10_000 {
		t.Errorf("the largest object is %d bytes, in %d parts", total, p.Max)
	}
}

func TestPartsGrowOnlyIfTheServerAllows(t *testing.T) {
	for _, c := range []struct {
		size    int
		mayGrow bool
		want    []int // nil if the file is too large
	}{{0, true, []int{0}}, {5, true, []int{2, 2, 1}}, {20, true, []int{2, 2, 4, 4, 8}}, {21, true, nil}, {10, false, []int{2, 2, 2, 2, 2}}, {11, false, nil}} {
		var got []int
		err := PartSizes{First: 2, PerDoubling: 2, Max: 5}.Cut(bytes.NewReader(make([]byte, c.size)),
			func() (bool, error) { return c.mayGrow, nil },
			func(part []byte) error { got = append(got, len(part)); return nil })
		if errors.Is(err, ErrTooLarge) != (c.want == nil) || c.want != nil && (err != nil || !slices.Equal(got, c.want)) {
			t.Errorf("%+v: parts %v, %v", c, got, err)
		}
	}
}

// The requests of this test go to a function, not to a network.
func TestAWSRegionChoosesThePartition(t *testing.T) {
	s3test.NewMock(t)
	for region, want := range map[string]string{
		"mx-central-1":  "bkt.s3.mx-central-1.amazonaws.com",
		"us-gov-west-1": "bkt.s3.us-gov-west-1.amazonaws.com",
		"cn-north-1":    "bkt.s3.cn-north-1.amazonaws.com.cn",
	} {
		t.Setenv("AWS_REGION", region)
		var got string
		_, err := request(t.Context(), "s3://bkt/key", func(to target) (*s3.HeadObjectOutput, error) {
			return to.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: to.bucket, Key: to.key}, to.inRegion, func(o *s3.Options) {
				o.BaseEndpoint, o.UsePathStyle = nil, false
				o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
					got = r.URL.Host
					return httptest.NewRecorder().Result(), nil
				})
			})
		})
		if err != nil || got != want {
			t.Errorf("%s: asked %s, %v", region, got, err)
		}
	}
}

func TestRetriesOutlastAFaultOfThreeSeconds(t *testing.T) {
	var options s3.Options
	tune(&options)
	var total time.Duration
	for try := 1; try < options.Retryer.MaxAttempts(); try++ {
		pause, _ := options.Retryer.RetryDelay(try, nil)
		total += pause
	}
	if total < 3*time.Second || total > 7*time.Second {
		t.Errorf("the pauses add up to %v", total)
	}
}

// machineRole stands in for the SDK's provider that asks the metadata service.
type machineRole struct {
	err   error
	asked bool
}

func (m *machineRole) Retrieve(context.Context) (aws.Credentials, error) {
	m.asked = true
	return aws.Credentials{}, m.err
}

func (*machineRole) ProviderSources() []aws.CredentialSource {
	return []aws.CredentialSource{aws.CredentialSourceIMDS}
}

func TestMachineRoleIsOnlyForAWSAndIsNeverGivenUp(t *testing.T) {
	s3test.NewMock(t)
	none := errors.New("no answer")
	for _, c := range []struct {
		onAWS, hadRole bool
		err            error
		signs          bool
	}{{false, false, nil, false}, {true, false, nil, true}, {true, false, none, false}, {true, true, none, true}} {
		role := &machineRole{err: c.err}
		chosen, err := chooseIdentity(t.Context(), role, c.onAWS, c.hadRole)
		if err != nil || (chosen != nil) != c.signs || role.asked != c.onAWS {
			t.Errorf("%+v: chose %v, %v; asked %v", c, chosen, err, role.asked)
		}
	}
}
