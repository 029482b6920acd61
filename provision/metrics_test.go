package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/promql"
	"drover/internal/sandbox"
	"drover/provision/request"
)

const errorsOfNew = `errors{vm=~"{{new_vms}}"}`

// answerMetrics defines the source prom. It answers a query with a value, with no data for "", or with 503 for "down".
func (w *world) answerMetrics(answer func(query string) string) {
	w.config.MetricsSources = []promql.Source{{Name: "prom", URL: "http://prometheus.invalid", Transport: served(func(rw http.ResponseWriter, r *http.Request) {
		series := ""
		switch value := answer(r.FormValue("query")); value {
		case "down":
			rw.WriteHeader(http.StatusServiceUnavailable)
		case "":
		default:
			series = `{"metric": {}, "value": [1, "` + value + `"]}`
		}
		fmt.Fprintf(rw, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, series)
	})}}
	w.restart(0)
}

func gated(p *plan.Plan, gates ...plan.MetricGate) *plan.Plan {
	p = p.Clone()
	p.Rollout.Metrics = gates
	return p
}

func ownGate(query plan.Query) plan.MetricGate {
	return plan.MetricGate{Name: "errors", Query: query, Max: new(0.01), Source: "prom"}
}

func readyGate(name string) plan.MetricGate {
	ready := plan.ReadyGates()
	return ready[slices.IndexFunc(ready, func(gate plan.ReadyGate) bool { return gate.Name == name })].MetricGate
}

func TestOnlyAValuePassesOrFailsAMetricGate(t *testing.T) {
	for value, state := range map[string]job.State{
		"0.01": job.Succeeded, "0.2": job.RolledBack, "+Inf": job.RolledBack, "": job.Paused, "NaN": job.Paused, "down": job.Paused,
	} {
		t.Run(value, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.answerMetrics(func(string) string { return value })
				before := gated(webPlan("group.targetSize", "4"), ownGate(errorsOfNew))
				after := onImage(before, "app-v2")
				w.apply(before)
				seen := w.watch(after)
				w.ends(w.begin(after), state)
				fewest, mostOnNext := seen()
				w.want(fewest == 4 && (mostOnNext == 1 || state == job.Succeeded), "%d VMs served at the least, and %d got the new version", fewest, mostOnNext)
			})
		})
	}
}

func TestSkippingASoakDoesNotSkipItsMetrics(t *testing.T) {
	inWorld(t, func(w *world) {
		var down atomic.Bool
		w.answerMetrics(func(string) string { return map[bool]string{true: "down", false: "0"}[down.Load()] })
		before := gated(webPlan("rollout.soak", "2m"), ownGate(errorsOfNew))
		w.apply(before)
		down.Store(true)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.command(j, job.SkipSoak)
		w.ends(j, job.Paused, "Metric errors has had no value", "503")

		down.Store(false)
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
	})
}

func TestAnEarlierValueDoesNotPassAStep(t *testing.T) {
	inWorld(t, func(w *world) {
		var down atomic.Bool
		w.answerMetrics(func(string) string { return map[bool]string{true: "", false: "0"}[down.Load()] })
		before := gated(webPlan("rollout.soak", "1m"), ownGate(errorsOfNew))
		w.apply(before)
		j := w.until(w.begin(onImage(before, "app-v2")), func(j *job.Job) bool { return len(j.Rollout().Measured["errors"].Points) > 1 })
		down.Store(true)
		j = w.ends(j, job.Paused, "has no data")
		w.want(j.Rollout().Stage == 0, "a step passed:\n%s", w.log(j))
	})
}

// A VM that is updated in place keeps its name, so a range reaches back to the errors that the rollout is to cure.
func TestTheOldVersionsErrorsDoNotFailAnUpdateInPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		var curedAt atomic.Int64
		w.answerMetrics(func(string) string {
			return map[bool]string{true: "0", false: "0.5"}[curedAt.Load() != 0 && time.Now().Unix() >= curedAt.Load()+110]
		})
		before := gated(withState(webPlan("group.targetSize", "1"), "NEVER"), ownGate("rate("+errorsOfNew+"[2m])"))
		after := onImage(before, "app-v2")
		w.apply(before)
		notes := strings.Join(w.preview(after).Impact.Notes, " ")
		w.want(strings.Contains(notes, "soaks for 2m instead of 10s"), "the preview's notes are %q", notes)
		j := w.until(w.begin(after), inPhase(job.Soaking))
		curedAt.Store(time.Now().Unix())
		w.ends(j, job.Succeeded)
	})
}

func TestAGateThatComparesNeedsOldVMsOnlyWhileThereAreAny(t *testing.T) {
	inWorld(t, func(w *world) {
		var compared atomic.Int32
		w.answerMetrics(func(query string) string {
			if ofNew, ofOld, _ := strings.Cut(query, " - "); ofNew != ofOld && strings.Contains(ofOld, "web-") {
				compared.Add(1)
			}
			return "0"
		})
		before := gated(withState(webPlan(), "NEVER"), ownGate(errorsOfNew+` - errors{vm=~"{{old_vms}}"}`))
		w.apply(before)
		j := w.apply(onImage(before, "app-v2"))
		w.want(compared.Load() > 0 && strings.Contains(w.log(j), "none is left"), "%d queries compared:\n%s", compared.Load(), w.log(j))
	})
}

func TestReadyGatesCatchAnImageThatPassesItsHealthChecks(t *testing.T) {
	for name, mode := range map[string]plan.RolloutMode{"cpu": plan.ModeGated, "errors": plan.ModeReplace, "latency": plan.ModeReplace} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := gated(webPlan("rollout", "{steps: [1], mode: "+string(mode)+"}"), readyGate(name))
				traffic := w.balanced(before)
				j := w.ends(w.begin(onImage(before, "app-errors")), job.RolledBack, "Metric "+name+" is", "For the old VMs it is")
				w.want(j.Rollout().Stage == 0 && traffic.least() == 2, "the bad image went past its first VM:\n%s", w.log(j))
				if !testing.Short() {
					w.apply(onImage(before, "app-v2"))
				}
			})
		})
	}
}

func TestARefusalByCloudMonitoringPausesAndSaysWhatToGrant(t *testing.T) {
	inWorld(t, func(w *world) {
		gate := readyGate("cpu")
		gate.Delay = new(time.Duration(0))
		before := gated(webPlan("rollout.soak", "2m"), gate)
		w.apply(before)
		w.ok(w.cloud.Inject(sandbox.MissingPermission("monitoring.timeSeries.list")))
		after := onImage(before, "app-v2")
		time.Sleep(time.Minute)
		w.want(slices.ContainsFunc(w.preview(after).Findings, func(f plan.Finding) bool { return f.Rule == "server.metric-query" && f.Severity == plan.Warning }),
			"the preview gives no warning")
		w.ends(w.begin(after), job.Paused, "Cloud Monitoring cannot be read", "monitoring.timeSeries.list")
	})
}

func TestAGateIsTriedBeforeItIsApplied(t *testing.T) {
	inWorld(t, func(w *world) {
		for field, gate := range map[string]plan.MetricGate{
			"rollout.metrics[0].source": {Name: "up", Query: "up", Min: new(1.0), Source: "http://127.0.0.1:9"},
			"rollout.metrics[0].query":  {Name: "up", Query: "sum(up", Min: new(1.0)},
		} {
			_, err := w.applyChange(request.Change{Plan: gated(webPlan(), gate)}, request.Consent{})
			w.wantRefusal(err, request.Invalid, field)
		}

		p := gated(webPlan(), readyGate("cpu"))
		w.apply(p)
		time.Sleep(10 * time.Minute)
		trial := must(w.Check(w.ctx, owner, p)).Metrics[0]
		w.want(trial.Value != nil && plan.FormatMetric(*trial.Value) == "0.3" && trial.VMs == 2, "the present value is %+v", trial)
		w.want(must(w.Check(w.ctx, access.Actor{Name: "reader", Roles: access.Roles{sandbox.Project: access.Viewer}}, p)).Metrics == nil, "a viewer's query was asked")
	})
}

func TestAMetricRollbackSurvivesEveryFault(t *testing.T) {
	before := gated(webPlan("rollout.soak", "2s"), ownGate(errorsOfNew))
	tr := applying(before, onImage(before, "app-errors"))
	start := tr.start
	tr.start = func(w *world) *job.Job {
		w.answerMetrics(func(string) string { return "0.2" })
		return start(w)
	}
	tr.ends, tr.verify = job.RolledBack, func(w *world) { w.wantSettled(before) }
	breakEverywhere(t, tr)
}
