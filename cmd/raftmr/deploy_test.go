package main

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

const deployDir = "../../docs/deploy/"

// deployed is how a deployment file starts raftmr.
type deployed struct {
	Args []string          `yaml:"command"`
	Env  map[string]string `yaml:"environment"`
}

// Each process is run as its file says, but with an empty folder of
// certificates. It reads those after checking its settings and before opening
// any socket or folder, so that is where it must stop.
func TestDeploymentFilesSuitTheBinary(t *testing.T) {
	t.Parallel()
	for kind, processes := range map[string][]deployed{"systemd": systemdProcesses(t), "compose": composeProcesses(t), "kubernetes": kubernetesProcesses(t)} {
		t.Run(kind, func(t *testing.T) {
			var commands []string
			for _, p := range processes {
				p.check(t)
				commands = append(commands, p.Args[0])
			}
			if !slices.Contains(commands, "coordinator") || !slices.Contains(commands, "worker") {
				t.Errorf("found only %v", commands)
			}
		})
	}
}

func (p deployed) check(t *testing.T) {
	command, _, err := new(app).rootCommand().Find(p.Args)
	ct.Must(t, err)
	empty := t.TempDir()
	cmd := ct.Command(t)
	for _, arg := range p.Args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "${CREDENTIALS_DIRECTORY}", empty))
	}
	for name, value := range p.Env {
		// raftmr would pass over a misspelled variable in silence.
		flag, ours := strings.CutPrefix(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "raftmr-")
		if ours && flag != "cache" && command.Flag(flag) == nil {
			t.Errorf("%s is no flag of %s", name, command.CommandPath())
		}
		if flag == "certs" {
			value = empty
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	ct.Run(t, cmd).Expect(t, exitFailed, filepath.Join(empty, "ca.crt"))
}

func readDeployFile(t *testing.T, name string) []byte {
	text, err := os.ReadFile(deployDir + name)
	ct.Must(t, err)
	return text
}

var (
	execStart = regexp.MustCompile(`(?m)^ExecStart=/usr/local/bin/raftmr (.*)`)
	// Settings that are commented out must be right too.
	setting = regexp.MustCompile(`(?m)^#?(RAFTMR_\w+)=(.*)`)
)

func systemdProcesses(t *testing.T) (all []deployed) {
	for _, role := range []string{"coordinator", "worker"} {
		for _, start := range execStart.FindAllStringSubmatch(string(readDeployFile(t, "systemd/raftmr-"+role+".service")), -1) {
			p := deployed{Args: strings.Fields(start[1]), Env: map[string]string{}}
			for _, match := range setting.FindAllStringSubmatch(string(readDeployFile(t, "systemd/"+role+".env")), -1) {
				p.Env[match[1]] = match[2]
			}
			all = append(all, p)
		}
	}
	return all
}

func composeProcesses(t *testing.T) []deployed {
	var file struct{ Services map[string]deployed }
	ct.Must(t, yaml.Unmarshal(readDeployFile(t, "compose.yaml"), &file))
	delete(file.Services, "certs") // a shell script
	return slices.Collect(maps.Values(file.Services))
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Resource struct{ Resource string } `yaml:"resourceFieldRef"`
		} `yaml:"valueFrom"`
	}
}

func kubernetesProcesses(t *testing.T) (all []deployed) {
	for _, name := range ct.Names(t, deployDir+"kubernetes") {
		decoder := yaml.NewDecoder(bytes.NewReader(readDeployFile(t, "kubernetes/"+name)))
		for {
			var object struct {
				Metadata struct{ Name string }
				Spec     struct {
					Template struct {
						Spec struct{ Containers []container }
					}
				}
			}
			err := decoder.Decode(&object)
			if errors.Is(err, io.EOF) {
				break
			}
			ct.Must(t, err)
			for _, c := range object.Spec.Template.Spec.Containers {
				all = append(all, c.inPod(object.Metadata.Name+"-2"))
			}
		}
	}
	return all
}

func (c container) inPod(pod string) deployed {
	p := deployed{Args: c.Args, Env: map[string]string{}}
	if len(p.Args) == 0 {
		p.Args = []string{"status"} // the idle client
	}
	supplied := map[string]string{"metadata.name": pod, "status.podIP": "127.0.0.1", "requests.cpu": "2", "requests.memory": "2147483648"}
	for _, v := range c.Env {
		p.Env[v.Name] = v.Value + supplied[v.From.Field.Path+v.From.Resource.Resource]
	}
	return p
}

// needProgram skips a test that lacks a program, except where every test must run.
func needProgram(t *testing.T, name string) {
	if _, err := exec.LookPath(name); err != nil && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skip(err)
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	needProgram(t, "systemd-analyze")
	units := map[string]string{}
	for _, name := range []string{"raftmr-coordinator.service", "raftmr-worker.service"} {
		units[name] = strings.ReplaceAll(string(readDeployFile(t, "systemd/"+name)), "/usr/local/bin/raftmr", ct.Binary)
	}
	verify := exec.CommandContext(ct.Context(t), "systemd-analyze", append([]string{"verify"}, slices.Collect(maps.Keys(units))...)...)
	verify.Dir = ct.WriteFiles(t, units)
	// A misspelled setting is only a warning, and the machine's own units may bring others.
	if warnings := ct.Run(t, verify).Expect(t, 0).Stderr; strings.Contains(warnings, "raftmr") {
		t.Error(warnings)
	}
}

// An emptyDir is on the node's disk, where the kubelet evicts pods at 10% free,
// long before a worker would stop taking tasks.
func TestAKubernetesWorkerWritesOnlyToAVolumeOfItsOwn(t *testing.T) {
	type resources struct{ Requests map[string]string }
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Resources resources
						Mounts    []struct {
							Name     string
							Path     string `yaml:"mountPath"`
							ReadOnly bool   `yaml:"readOnly"`
						} `yaml:"volumeMounts"`
					}
					Volumes []struct {
						Name      string
						Ephemeral struct {
							Claim struct{ Spec struct{ Resources resources } } `yaml:"volumeClaimTemplate"`
						}
					}
				}
			}
		}
	}
	ct.Must(t, yaml.Unmarshal(readDeployFile(t, "kubernetes/workers.yaml"), &deployment))
	pod, claimed := deployment.Spec.Template.Spec, map[string]bool{}
	for _, volume := range pod.Volumes {
		claimed[volume.Name] = volume.Ephemeral.Claim.Spec.Resources.Requests["storage"] != ""
	}
	var writable []string
	for _, mount := range pod.Containers[0].Mounts {
		if claimed[mount.Name] {
			writable = append(writable, mount.Path)
		} else if !mount.ReadOnly {
			t.Errorf("%s is writable, but is not on a volume with a size", mount.Path)
		}
	}
	if !slices.Contains(writable, "/var/lib/raftmr") || !slices.Contains(writable, "/tmp") {
		t.Errorf("the worker may write to %v", writable)
	}
	if pod.Containers[0].Resources.Requests["ephemeral-storage"] == "" {
		t.Error("a pod that asks for no ephemeral storage is among the first to be evicted when the node's disk fills")
	}
}
