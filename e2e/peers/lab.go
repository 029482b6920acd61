package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/sandbox"
)

const (
	// The network namespace is the program's own, so a fixed port is free.
	droverAddress  = "127.0.0.1:18081"
	commandTimeout = 20 * time.Minute

	providerBlocks = `terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

provider "google" {
  project = "demo-project"
}
`
)

// A lab is a sandbox, a Drover server on it, and a folder in which the three tools run.
// After its first failure it does nothing more, so a trial reads as a plain list of steps.
type lab struct {
	ctx      context.Context
	err      error
	dir      string
	env      []string
	programs map[string]string
	cloud    *sandbox.Cloud
	origin   string
	server   *exec.Cmd
}

// inLab runs a trial in a new lab, and returns its first failure.
func inLab(ctx context.Context, options sandbox.Options, trial func(*lab)) error {
	cloud, err := sandbox.New(options)
	if err != nil {
		return err
	}
	google := httptest.NewServer(cloud)
	defer google.Close()
	dir, err := os.MkdirTemp("", "drover-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	l := &lab{ctx: ctx, dir: dir, cloud: cloud, origin: google.URL}
	l.configure(google.Listener.Addr().String())
	l.server = l.command(ctx, "drover", "serve", "--listen", droverAddress, "--db", "drover.db", "--project", sandbox.Project, "--google-endpoint", l.origin)
	if err := l.server.Start(); err != nil {
		return err
	}
	defer func() {
		_ = l.server.Process.Kill() // it may have ended already
		_ = l.server.Wait()
	}()
	l.await("Drover to start", func() bool {
		res, err := http.Get("http://" + droverAddress + "/healthz")
		return err == nil && res.Body.Close() == nil
	})
	trial(l)
	return l.err
}

// configure gives the tools a clean environment in which every address, of metadata and proxies too, is the sandbox.
func (l *lab) configure(host string) {
	absolute := func(parts ...string) string {
		path, err := filepath.Abs(filepath.Join(parts...))
		l.note(err)
		return path
	}
	l.programs = map[string]string{
		"drover": absolute(*binary), "tofu": absolute(*tools, "tofu/bin/tofu"), "gcloud": absolute(*tools, "gcloud/bin/gcloud"),
	}
	l.write("token", "none")
	l.write("provider.tf", providerBlocks)
	l.write("tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", absolute(*tools, "tofu/plugins")))
	l.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + l.dir,
		"GCE_METADATA_HOST=" + host, "GCE_METADATA_IP=" + host, "GCE_METADATA_ROOT=" + host,
		"HTTP_PROXY=" + l.origin, "HTTPS_PROXY=" + l.origin, "NO_PROXY=127.0.0.1",
		"http_proxy=" + l.origin, "https_proxy=" + l.origin, "no_proxy=127.0.0.1",

		"DROVER_URL=http://" + droverAddress, "DROVER_TOKEN=" + rand.Text(),

		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "TF_CLI_CONFIG_FILE=" + l.dir + "/tofurc",
		"GOOGLE_OAUTH_ACCESS_TOKEN=none", "GOOGLE_COMPUTE_CUSTOM_ENDPOINT=" + l.origin + "/compute/v1/",

		"CLOUDSDK_CONFIG=" + l.dir + "/gcloud", "CLOUDSDK_PYTHON=" + absolute(*tools, "gcloud/bin/python"),
		"CLOUDSDK_CORE_PROJECT=" + sandbox.Project, "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE=" + l.dir + "/token",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true", "CLOUDSDK_CORE_DISABLE_PROMPTS=1", "CLOUDSDK_SURVEY_DISABLE_PROMPTS=true",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=" + l.origin + "/compute/v1/",
	}
	for _, service := range []string{"CONTAINER", "IAM", "IAM_BETA", "RESOURCE_MANAGER"} {
		l.env = append(l.env, "GOOGLE_"+service+"_CUSTOM_ENDPOINT="+l.origin+"/v1/")
	}
}

func (l *lab) note(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *lab) write(name, text string) {
	l.note(os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600))
}

func (l *lab) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.programs[words[0]], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = l.dir, l.env, time.Second
	return cmd
}

// run takes a command line whose words hold no spaces, and returns its output.
func (l *lab) run(line string) string { return l.runWatched(line, func(int) {}) }

// runWatched calls watch with the process's id, every 50 ms while it runs.
func (l *lab) runWatched(line string, watch func(pid int)) string {
	if l.err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(l.ctx, commandTimeout)
	defer cancel()
	var out, complaints bytes.Buffer
	cmd := l.command(ctx, strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	if l.note(cmd.Start()); l.err != nil {
		return ""
	}
	ended, ticker := make(chan error), time.NewTicker(50*time.Millisecond)
	defer ticker.Stop()
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-ticker.C:
			watch(cmd.Process.Pid)
		case err := <-ended:
			if err != nil {
				l.note(fmt.Errorf("%s: %w\n%s%s", line, err, &out, &complaints))
			}
			return out.String()
		}
	}
}

// expect runs a command and compares the words of its output, in any order.
func (l *lab) expect(line, want string) {
	words := func(text string) []string { return slices.Sorted(slices.Values(strings.Fields(text))) }
	if got := l.run(line); !slices.Equal(words(got), words(want)) {
		l.note(fmt.Errorf("%s: got %q, want %q", line, got, want))
	}
}

// await outlasts the slowest pace of Drover's watcher.
func (l *lab) await(what string, done func() bool) {
	for deadline := time.Now().Add(90 * time.Second); l.err == nil && !done(); time.Sleep(20 * time.Millisecond) {
		l.note(l.ctx.Err())
		if time.Now().After(deadline) {
			l.note(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// awaitGroups returns the groups that Drover lists, once there are so many.
func (l *lab) awaitGroups(count int) (groups []api.Group) {
	l.await(fmt.Sprintf("Drover to list %d groups", count), func() bool {
		l.note(json.Unmarshal([]byte(l.run("drover status --json")), &groups))
		if len(groups) != count {
			time.Sleep(time.Second)
		}
		return len(groups) == count
	})
	return groups
}
