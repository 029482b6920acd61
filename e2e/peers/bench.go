package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/sandbox"
)

var (
	runs      = flag.Int("runs", 3, "bench: take the median of this many `runs`")
	smallSize = flag.Int("small", 100, "bench: the `groups` of the smaller fleet")
	largeSize = flag.Int("large", 1000, "bench: the `groups` of the larger fleet")
	tofuLarge = flag.Bool("tofu-large", false, "bench: have OpenTofu import and refresh the larger fleet too, which takes minutes")
)

//go:embed fleet.tf
var fleetTF string

const (
	cloudDelay  = 3 * time.Second
	vmsPerGroup = 20

	// The same template and group, for Drover and for bare requests. groups.tf has them for OpenTofu.
	instanceJSON = `{"machineType": "e2-small", "networkInterfaces": [{"network": "global/networks/default"}], "disks": [{"boot": true,
		"autoDelete": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/app-v1", "diskType": "pd-balanced"}}]}`
	groupFields = `"targetSize": 2, "namedPorts": [{"name": "http", "port": 80}]`
	zonalOnly   = "-var regional=false "
)

func planJSON(name string) string {
	return fmt.Sprintf(`{"version": 1, "kind": "group", "name": %q, "project": "demo-project", "location": "us-central1-a",
		"instance": %s, "group": {%s}}`, name, instanceJSON, groupFields)
}

// A benchmark gathers the rows of the table.
type benchmark struct {
	*lab
	rows  []string
	zones map[string]string // of the fleet's groups, by name
}

func bench(ctx context.Context) error {
	if *runs < 1 || *smallSize < 1 || *largeSize <= *smallSize {
		return fmt.Errorf("cannot take %d runs on fleets of %d and %d groups", *runs, *smallSize, *largeSize)
	}
	load, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return err
	}
	b := &benchmark{zones: map[string]string{}}
	err = inLab(ctx, sandbox.Options{OpDelay: cloudDelay, BootDelay: cloudDelay}, func(l *lab) {
		b.lab = l
		b.checking()
		tofuPeak := b.status(*smallSize, true)
		b.status(*largeSize, *tofuLarge)
		droverPeak := megabytes(l.server.Process.Pid, "VmHWM")
		b.row(fmt.Sprintf("Peak memory with %d groups", *largeSize), fmt.Sprintf("%.0f MB, the server", droverPeak),
			fmt.Sprintf("%.0f MB, OpenTofu and its provider with %d", tofuPeak, *smallSize),
			fmt.Sprintf("%.2f of the peer's", droverPeak/tofuPeak), "under a third", 3*droverPeak < tofuPeak)
		b.creation()
	})
	if err != nil {
		return err
	}
	fmt.Printf("Wall time of whole processes, the median of %d after a warm-up (creation has none). %d cores, load average %s at the start.\n",
		*runs, runtime.NumCPU(), strings.Fields(string(load))[0])
	fmt.Printf("One sandbox with no network latency, %s operations and a %[1]s boot; groups of %d VMs.\n\n", cloudDelay, vmsPerGroup)
	fmt.Println("| Work | Drover | Peer | Result | Target | Met |\n|---|---|---|---|---|---|\n" + strings.Join(b.rows, "\n"))
	return benchCampaign(ctx)
}

func yesOrNo(met bool) string { return map[bool]string{true: "yes", false: "no"}[met] }

func (b *benchmark) row(work, drover, peer, result, target string, met bool) {
	b.rows = append(b.rows, "| "+strings.Join([]string{work, drover, peer, result, target, yesOrNo(met)}, " | ")+" |")
	if b.err == nil {
		fmt.Fprintln(os.Stderr, "measured:", work)
	}
}

func (b *benchmark) race(work string, drover, peer time.Duration, peerText string, target float64) {
	ratio := float64(peer) / float64(drover)
	b.row(work, brief(drover), peerText, fmt.Sprintf("%.1f times faster", ratio), fmt.Sprintf("%.0f times", target), ratio >= target)
}

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func median(do func(run int)) time.Duration {
	var times []time.Duration
	for run := range *runs {
		times = append(times, timeOf(func() { do(run) }))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// timed measures a command that has been run once already.
func (b *benchmark) timed(line string) time.Duration { return median(func(int) { b.run(line) }) }

func (b *benchmark) checking() {
	const drover, tofu = "drover check plan.json", "tofu plan " + zonalOnly
	b.write("main.tf", groupsTF)
	b.write("plan.json", planJSON("checked"))
	b.run("tofu init")
	b.run(drover)
	b.run(tofu)
	peer := b.timed(tofu)
	b.race("Check one plan, with the rules that read the cloud", b.timed(drover), peer, brief(peer)+", `tofu plan`", 20)
}

// status grows the fleet to a size and times its listing. It returns OpenTofu's peak memory.
func (b *benchmark) status(size int, withTofu bool) (tofuPeak float64) {
	const gcloud, tofu = managed + "list", "tofu plan -refresh-only -state fleet.tfstate"
	zones := []string{"us-central1-b", "us-east1-b", "europe-west4-a", "asia-southeast1-a"}
	b.note(b.cloud.SetQuota("global", "INSTANCE_TEMPLATES", float64(2*size+100)))
	for i := len(b.zones); i < size; i++ {
		spec := sandbox.GroupSpec{Name: fmt.Sprintf("fleet-%04d", i), Location: zones[i%len(zones)], Size: vmsPerGroup}
		b.zones[spec.Name] = spec.Location
		b.note(b.cloud.AddGroup(spec))
	}
	if listed := strings.Count(b.run(gcloud), "fleet-"); listed < size {
		b.note(fmt.Errorf("gcloud did not list all %d groups", size))
	}
	peer := b.timed(gcloud)
	text := brief(peer) + ", `gcloud … managed list`"
	if withTofu {
		variables, err := json.Marshal(map[string]map[string]string{"zones": b.zones})
		b.note(err)
		b.write("fleet.auto.tfvars.json", string(variables))
		b.write("main.tf", fleetTF)
		b.run(tofuApply + "-state fleet.tfstate")
		b.runWatched(tofu, func(pid int) { tofuPeak = max(tofuPeak, treeMegabytes(pid)) })
		refresh := b.timed(tofu)
		peer, text = min(peer, refresh), text+"; "+brief(refresh)+", `tofu plan -refresh-only`"
		b.write("fleet.auto.tfvars.json", "{}")
	}
	var age time.Duration
	b.awaitGroups(size)
	drover := b.timed("drover status")
	for _, g := range b.awaitGroups(size) {
		age = max(age, time.Since(g.ReadAt))
	}
	b.race(fmt.Sprintf("Status of %d groups (Drover's from its watcher, %.0f s old)", size, age.Seconds()), drover, peer, text, 20)
	return tofuPeak
}

func (b *benchmark) creation() {
	const work = "Create a template and group until VMs are up"
	b.write("main.tf", groupsTF)
	floor := median(func(run int) { b.createBare(fmt.Sprint("bare-", run)) })
	drover := median(func(run int) {
		b.write("plan.json", planJSON(fmt.Sprint("drover-", run)))
		b.run("drover apply plan.json")
	})
	peer := median(func(run int) {
		b.run(fmt.Sprintf("%s%s-var name=tofu-%d -state %[3]d.tfstate", tofuApply, zonalOnly, run))
	})
	b.race(work, drover, peer, brief(peer)+", `tofu apply` with `wait_for_instances`", 2)
	ratio := float64(drover) / float64(floor)
	b.row(work, brief(drover), brief(floor)+", bare requests", fmt.Sprintf("%.2f times the cloud's own time", ratio), "at most 1.1", ratio <= 1.1)
}

// createBare takes the cloud's own time: two calls, each waited for with no pause, and the boot.
func (b *benchmark) createBare(name string) {
	b.change("global", "instanceTemplates", fmt.Sprintf(`{"name": %q, "properties": %s}`, name, instanceJSON))
	b.change("zones/us-central1-a", "instanceGroupManagers",
		fmt.Sprintf(`{"name": %q, "instanceTemplate": "global/instanceTemplates/%[1]s", %s}`, name, groupFields))
	b.await("the VMs to serve", func() bool {
		group, err := b.cloud.Snapshot(name)
		b.note(err)
		return group.Serving == group.Target
	})
}

// megabytes reads a figure of a process, such as VmRSS. It is 0 once the process has ended.
func megabytes(pid int, figure string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kilobytes float64
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes / 1024
}

// treeMegabytes is the resident memory of a process and its descendants.
func treeMegabytes(pid int) float64 {
	total := megabytes(pid, "VmRSS")
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			if id, err := strconv.Atoi(child); err == nil {
				total += treeMegabytes(id)
			}
		}
	}
	return total
}
