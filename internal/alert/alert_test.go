package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

const size = 4

var (
	unhealthy = fleet.Problem{Kind: fleet.Unhealthy, Title: "VMs do not pass", Cause: "They give no answer.", Next: "Read a console."}
	preempted = fleet.Problem{Kind: fleet.Preempted, Title: "Spot VMs are being preempted"}
)

func groupIn(project, name string) plan.Link {
	return plan.Link{Project: project, Location: "us-central1-a", Collection: plan.Groups, Name: name}
}

var web = groupIn("shop", "web")

// condition is how a group is from a time on.
type condition struct {
	since   time.Time
	serving int
	trouble []fleet.Problem
	// unread is a reading that has no health yet, and gone is none.
	unread, gone bool
}

// world is a database with a webhook for all projects, and the past of some groups.
type world struct {
	*testing.T
	store *db.Store
	hook  string

	mu    sync.Mutex
	past  map[plan.Link][]condition
	blind error
	// leftOut are the scopes that the shop's list lacks.
	leftOut []string
	// unreadSince has the shop's places that cannot be read, as the fleet has them.
	unreadSince map[string]time.Time
}

func inWorld(t *testing.T, test func(*world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, err := db.Open(t.Context(), filepath.Join(t.TempDir(), "drover.db"))
		w := &world{T: t, store: store, past: map[plan.Link][]condition{}}
		w.must(err)
		t.Cleanup(func() { _ = store.Close() })
		w.hook = w.addHook("*", db.Topics...)
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(change func(*db.Tx) error) {
	w.Helper()
	w.must(w.store.Write(w.Context(), change))
}

func (w *world) addHook(project string, topics ...db.Topic) string {
	hook := db.Webhook{Project: project, URL: "http://hook.invalid", Topics: topics}
	w.write(func(tx *db.Tx) error { return tx.SaveWebhook(w.Context(), &hook) })
	return hook.ID
}

func (w *world) set(group plan.Link, c condition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.since = time.Now()
	w.past[group] = append(w.past[group], c)
}

func (w *world) fall(group plan.Link, serving int) {
	w.set(group, condition{serving: serving, trouble: []fleet.Problem{unhealthy}})
}

func (w *world) mend(group plan.Link) { w.set(group, condition{serving: size}) }

func (w *world) setBlind(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blind, w.unreadSince = err, nil
	if err != nil {
		w.unreadSince = map[string]time.Time{"": time.Now()}
	}
}

func (w *world) leaveOut(scopes ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leftOut, w.unreadSince = scopes, map[string]time.Time{}
	for _, scope := range scopes {
		w.unreadSince[plan.ShortName(scope)] = time.Now()
	}
}

// overviewAt is what a watcher would have read at a time.
func (w *world) overviewAt(at time.Time) *fleet.Overview {
	w.mu.Lock()
	defer w.mu.Unlock()
	overview := &fleet.Overview{Projects: []fleet.ProjectStatus{{Project: "shop", ReadAt: at, Err: w.blind, Unreachable: w.leftOut, UnreadSince: w.unreadSince}, {Project: "bank", ReadAt: at}}}
	for link, past := range w.past {
		past = slices.DeleteFunc(slices.Clone(past), func(c condition) bool { return c.since.After(at) })
		if len(past) == 0 || past[len(past)-1].gone {
			continue
		}
		c := past[len(past)-1]
		g := &fleet.Group{Link: link, Manager: &computepb.InstanceGroupManager{TargetSize: new(int32(size))}, ReadAt: at, State: fleet.Steady, Trouble: c.trouble}
		if !c.unread {
			g.VMsReadAt = at
			g.VMs = slices.Repeat([]fleet.VM{{Report: health.Report{Serving: true}}}, c.serving)
		}
		if len(c.trouble) > 0 {
			g.State = fleet.Troubled
		}
		overview.Groups = append(overview.Groups, g)
	}
	return overview
}

// start runs a server whose readings are lag old.
func (w *world) start(lag time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	overview := func() *fleet.Overview { return w.overviewAt(time.Now().Truncate(10 * time.Second).Add(-lag)) }
	running.Go(func() {
		Monitor{Store: w.store, Overview: overview, Log: slog.New(slog.NewTextHandler(w.Output(), nil))}.Run(ctx)
	})
	stop = func() { cancel(); running.Wait() }
	w.Cleanup(stop)
	return stop
}

// after lets time pass, empties the outbox, and returns each webhook's messages.
func (w *world) after(d time.Duration) map[string][]string {
	time.Sleep(d)
	synctest.Wait()
	heard := map[string][]string{}
	for {
		due, err := w.store.DueNotices(w.Context())
		w.must(err)
		if len(due) == 0 {
			return heard
		}
		for _, notice := range due {
			heard[notice.WebhookID] = append(heard[notice.WebhookID], notice.Message+" "+notice.Path)
			w.write(func(tx *db.Tx) error { return tx.DeleteNotice(w.Context(), notice) })
		}
	}
}

// hears wants exactly one message within a time, which holds all the words, or with no words none.
func (w *world) hears(within time.Duration, words ...string) {
	w.Helper()
	w.want(w.after(within)[w.hook], words...)
}

func (w *world) want(heard []string, words ...string) {
	w.Helper()
	if len(heard) != min(len(words), 1) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(heard[0], word) }) {
		w.Fatalf("heard %q, want %q", heard, words)
	}
}

func (w *world) startJob() string {
	j := &job.Job{Kind: job.Apply, Title: "Roll out web", Key: plan.KeyOf(web), Actor: "owner"}
	w.write(func(tx *db.Tx) error { return tx.AddJob(w.Context(), j) })
	return j.ID
}

func (w *world) silence(length time.Duration) {
	w.write(func(tx *db.Tx) error {
		return tx.SetSilence(w.Context(), db.Silence{Group: web, Until: time.Now().Add(length)})
	})
}

func TestTroubleAndRecoveryAreOneMessageEach(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.fall(web, 1)
		w.hears(30*time.Second, "web (shop, us-central1-a)", unhealthy.Title, unhealthy.Cause, unhealthy.Next, "1 of 4 VMs", "/groups/shop/us-central1-a/web")
		w.hears(10 * time.Minute)
		w.mend(web)
		w.hears(3*time.Minute, "web", "recovered after 10 minutes", "/web/history")
		w.hears(5 * time.Minute)
	})
}

func TestABlipIsRecordedAndNotAnnounced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.fall(web, 3)
		w.hears(5 * time.Second)
		w.mend(web)
		w.hears(5 * time.Minute)
		alerts, err := w.store.Alerts(w.Context(), db.OneGroup(web), time.Time{})
		if err != nil || len(alerts) != 1 || alerts[0].State() != db.Recovered {
			w.Errorf("alerts %+v: %v", alerts, err)
		}
	})
}

func TestFlappingThroughRestartsOfSeveralServersIsOneIncident(t *testing.T) {
	inWorld(t, func(w *world) {
		w.mend(web)
		time.Sleep(time.Minute)
		w.start(45 * time.Second)
		stop := w.start(0)
		w.fall(web, 0)
		w.hears(time.Minute, "in trouble")
		for _, well := range []time.Duration{20 * time.Second, 90 * time.Second, 3 * time.Minute} {
			w.mend(web)
			w.hears(well)
			w.fall(web, 0)
			w.hears(time.Minute)
			stop()
			stop = w.start(0)
		}
		w.mend(web)
		w.hears(12*time.Minute, "recovered")
	})
}

func TestARelapseAfterARecoveryMustStayWellForLonger(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.fall(web, 0)
		w.hears(time.Minute, "in trouble")
		w.mend(web)
		w.hears(4*time.Minute, "recovered")
		w.fall(web, 0)
		w.hears(time.Minute, "in trouble")
		w.mend(web)
		w.hears(4 * time.Minute)
		w.fall(web, 0)
		w.hears(time.Minute)
	})
}

func TestWhatCannotBeReadIsNeitherTroubleNorRecovery(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.fall(web, 0)
		w.hears(time.Minute, "in trouble")
		w.set(web, condition{unread: true})
		w.hears(5 * time.Minute)
		w.set(web, condition{serving: 0})
		w.hears(5 * time.Minute)
		w.setBlind(errors.New("no answer"))
		w.set(web, condition{gone: true})
		w.fall(groupIn("shop", "api"), 0)
		w.hears(3 * time.Minute)
		w.mend(groupIn("shop", "api"))
		w.hears(time.Minute)
		w.setBlind(nil)
		w.hears(time.Minute, "web", "was deleted")
	})
}

func TestAProjectThatStaysUnreadableIsOneIncident(t *testing.T) {
	inWorld(t, func(w *world) {
		bank := w.addHook("bank", db.Topics...)
		stop := w.start(0)
		w.setBlind(errors.New("no answer"))
		w.hears(4 * time.Minute)
		stop()
		w.start(0)
		w.start(20 * time.Second)
		heard := w.after(2 * time.Minute)
		w.want(heard[w.hook], "cannot read project shop", "no answer", "Connection page", "/alerts")
		w.want(heard[bank])
		w.hears(4 * time.Minute)
		w.setBlind(nil)
		w.hears(4*time.Minute, "can read project shop again")
	})
}

func TestAZoneThatStaysUnreadableIsNewsIfItHasGroups(t *testing.T) {
	inWorld(t, func(w *world) {
		w.mend(web)
		w.start(0)
		w.leaveOut("zones/asia-east1-a")
		w.hears(6 * time.Minute)
		w.leaveOut("zones/asia-east1-a", "zones/us-central1-a")
		w.hears(6*time.Minute, "cannot read us-central1-a of project shop,")
		w.leaveOut()
		w.hears(4*time.Minute, "can read us-central1-a of project shop again")
	})
}

func TestAJobSpeaksForAGroupThatHasReplacedItsPlansFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		successor := groupIn("shop", "web-2")
		w.write(func(tx *db.Tx) error {
			j := &job.Job{Kind: job.Apply, Title: "Roll out web", Key: plan.KeyOf(web), Actor: "owner",
				Steps: []job.Step{{Number: 1, Call: &job.Call{Verb: job.Patch, Target: successor}}}}
			return tx.AddJob(w.Context(), j)
		})
		w.start(0)
		w.fall(successor, 3)
		w.hears(3 * time.Minute)
		w.fall(successor, 1)
		w.hears(20*time.Second, "in trouble", `"Roll out web"`)
	})
}

func TestAWideOutageIsOneDigestForEachWebhook(t *testing.T) {
	inWorld(t, func(w *world) {
		bank, recoveries := w.addHook("bank", db.TopicTrouble), w.addHook("shop", db.TopicRecovery)
		w.start(0)
		groups := []plan.Link{groupIn("bank", "ledger")}
		for i := range 39 {
			groups = append(groups, groupIn("shop", fmt.Sprintf("web-%02d", i)))
		}
		for _, group := range groups { // found over two minutes
			w.fall(group, 0)
			time.Sleep(3 * time.Second)
		}
		heard := w.after(time.Minute)
		w.want(heard[w.hook], "40 groups are in trouble in bank and shop", "ledger, web-00", "20 more", unhealthy.Next, "/alerts")
		w.want(heard[bank], "Group ledger")
		w.want(heard[recoveries])
		for _, group := range groups {
			w.mend(group)
		}
		heard = w.after(4 * time.Minute)
		w.want(heard[w.hook], "40 groups", "recovered")
		w.want(heard[bank])
		w.want(heard[recoveries], "39 groups in shop")
	})
}

func TestTroubleThatOutlastsASilenceIsAnnouncedThen(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.silence(5 * time.Minute)
		w.fall(web, 0)
		w.hears(5*time.Minute - time.Second)
		w.hears(10*time.Second, "in trouble")
		w.silence(5 * time.Minute)
		w.mend(web)
		w.hears(7 * time.Minute)
	})
}

func TestAJobIsLeftToSpeakForItsGroup(t *testing.T) {
	end := func(w *world, id string) {
		w.write(func(tx *db.Tx) error { return tx.SetState(w.Context(), id, job.RolledBack, "") })
	}
	for name, test := range map[string]func(w *world, id string){
		"and rolls back": func(w *world, id string) {
			end(w, id)
			w.hears(30 * time.Second)
			w.mend(web)
			w.hears(5 * time.Minute)
		},
		"unless it leaves the trouble behind": func(w *world, id string) {
			end(w, id)
			w.hears(90*time.Second, "in trouble")
		},
		"unless most VMs are down": func(w *world, _ string) {
			w.fall(web, 1)
			w.hears(20*time.Second, "in trouble", `"Roll out web", asked for by owner`)
		},
		"but not for ever": func(w *world, _ string) { w.hears(jobPatience, "in trouble") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.start(0)
				id := w.startJob()
				w.fall(web, 3)
				w.hears(3 * time.Minute)
				test(w, id)
			})
		})
	}
}

func TestAPreemptionIsNewsOnlyIfItLasts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(0)
		w.set(web, condition{serving: 3, trouble: []fleet.Problem{preempted}})
		w.hears(4 * time.Minute)
		w.hears(2*time.Minute, preempted.Title)
	})
}
