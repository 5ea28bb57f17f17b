package s3test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	bucketName   = "test"
	region       = "us-east-1"
	startTimeout = 90 * time.Second
	// startTries allows for another process taking a port after it was chosen.
	startTries = 3
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

type server struct {
	address string
	client  *s3.Client
	dir     string
	ports   []int
	process *exec.Cmd
	exited  chan struct{}
}

func newClient(address string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: new("http://" + address), UsePathStyle: true, Region: region, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
}

func start(weed string) (s *server, err error) {
	for range startTries {
		s = &server{exited: make(chan struct{})}
		if err = s.start(weed); err == nil {
			return s, nil
		}
		s.stop()
	}
	return nil, err
}

func (s *server) start(weed string) (err error) {
	if s.dir, err = os.MkdirTemp("", "s3test"); err != nil {
		return err
	}
	config := filepath.Join(s.dir, "s3.json")
	if err := os.WriteFile(config, []byte(identities), 0o600); err != nil {
		return err
	}
	args := []string{
		"-logtostderr", "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=4096", "-volume.max=32", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"),
		"-s3", "-s3.config=" + config, "-s3.iam=false", "-s3.port.iceberg=0",
	}
	flags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	if s.ports, err = freePorts(len(flags)); err != nil {
		return err
	}
	for i, flag := range flags {
		args = append(args, fmt.Sprintf("-%s=%d", flag, s.ports[i]))
	}
	s.address = fmt.Sprintf("127.0.0.1:%d", s.ports[0])
	s.client = newClient(s.address)

	var log bytes.Buffer
	process := exec.Command(weed, args...)
	process.Dir = s.dir
	process.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	process.Stdout, process.Stderr = &log, &log
	dieWithParent(process)
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	go func() {
		_ = process.Wait() // It ends only by being killed, or with its reason in the log.
		close(s.exited)
	}()
	if err := s.awaitWritable(); err != nil {
		s.stop()
		return fmt.Errorf("starting SeaweedFS: %w\n%s", err, &log)
	}
	return nil
}

// awaitWritable takes about 15 s, as a new master refuses writes while it waits
// for volume servers to report.
func (s *server) awaitWritable() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		_, made := s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(bucketName)})
		_, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(bucketName), Key: new("ready"), Body: strings.NewReader("x")})
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return errors.Join(made, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
	// No flag moves these sockets, and a killed server leaves them.
	for _, port := range s.ports {
		for _, role := range []string{"master", "volume", "filer", "s3"} {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", role, port))
		}
	}
}

func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Held until all are chosen, so that they differ.
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
