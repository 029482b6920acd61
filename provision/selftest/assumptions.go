package selftest

import (
	"fmt"
	"slices"
)

// Assumption is something that Drover takes Google to do, in a sentence.
type Assumption string

const (
	templateMovesNoVM     Assumption = "An OPPORTUNISTIC group moves no VM when its template changes"
	takesNoRedistribution Assumption = "A regional group with an autoscaler accepts redistribution NONE"
	resizesWhileOff       Assumption = "A resize is accepted while the autoscaler is OFF, even past its maximum"
	resizeOnlyAdds        Assumption = "A resize adds a VM on the group's current template, and touches no other"
	scalesOnlyOut         Assumption = "An ONLY_SCALE_OUT autoscaler deletes no VM, even past its maximum"
	deletesByName         Assumption = "deleteInstances lowers the target size and takes no other VM, even if the zones become uneven"
	deletesOnce           Assumption = "A second deleteInstances for the same VM changes nothing"
	fillsEmptiestZone     Assumption = "An added VM goes to the emptiest zone"
	remembersRequestID    Assumption = "A repeated requestId gets the first operation"
	checksFingerprint     Assumption = "A patch with a stale fingerprint is refused"
	updatesByName         Assumption = "applyUpdatesToInstances updates only the VM named, which keeps its name and shows its new version within 15 s"
	recreationShows       Assumption = "recreateInstances recreates only the VM named, which shows an action or a new id within 15 s"
	rolloutKeepsFloor     Assumption = "A whole rollout succeeds with no fewer VMs serving than before"
	checkStarts           Assumption = "A new health check starts within ten minutes"
	checkInheritsNothing  Assumption = "A new health check passes no VM on the old check's word"
	doNothingOnlyReports  Assumption = "With onFailedHealthCheck DO_NOTHING, a failing check is reported and repairs nothing"
	deletesUnverified     Assumption = "A VM that has never passed its check can be deleted by name"
	emptyListClears       Assumption = "A patch clears a list with []"

	pauseHoldsStill    Assumption = "A rollout that is paused while a VM is being made loses no serving VM, holds still, and can be resumed"
	scalesToBounds     Assumption = "An autoscaler that is ON brings its group within new bounds, both up and down"
	repairShows        Assumption = "A stopped VM is repaired, which shows as RECREATING or as a new id"
	repairKeepsVersion Assumption = "A repair keeps a VM's version"
	errorsNameTheVM    Assumption = "listErrors names the version, or the VM, that an error belongs to"
	stateOutlastsVM    Assumption = "A stateful VM keeps its disk and address when it is recreated or updated by name"
)

// assumptions are those of every run, in the order in which they are tried.
var assumptions = []Assumption{
	templateMovesNoVM, takesNoRedistribution, resizesWhileOff, resizeOnlyAdds, scalesOnlyOut, deletesByName, deletesOnce,
	fillsEmptiestZone, remembersRequestID, checksFingerprint, updatesByName, recreationShows, rolloutKeepsFloor,
	checkStarts, checkInheritsNothing, doNothingOnlyReports, deletesUnverified, emptyListClears,
}

// Verdict says how an assumption fared.
type Verdict string

// The verdicts.
const (
	Held       Verdict = "held"
	Broken     Verdict = "DID NOT HOLD"
	Unexamined Verdict = "not exercised"
)

// Result is the verdict on one assumption, with what was seen.
type Result struct {
	Assumption Assumption
	Verdict    Verdict
	Seen       string
}

// note records the verdict on an assumption.
func (t *Test) note(assumption Assumption, held bool, format string, args ...any) {
	verdict := Broken
	if held {
		verdict = Held
	}
	t.noted[assumption] = Result{assumption, verdict, fmt.Sprintf(format, args...)}
}

// require is note for an assumption that the later parts rest on. They would blame the wrong one, so it ends the run.
func (t *Test) require(assumption Assumption, held bool, format string, args ...any) error {
	t.note(assumption, held, format, args...)
	if !held {
		return errCannotGoOn
	}
	return nil
}

// results has an entry for every assumption that was to be tried, however early the run ended.
func (t *Test) results() (results []Result) {
	tried := slices.Clone(assumptions)
	for _, extra := range t.Extras {
		tried = append(tried, extra.assumptions...)
	}
	for _, assumption := range tried {
		result, noted := t.noted[assumption]
		if !noted {
			result = Result{assumption, Unexamined, "the test ended before it"}
		}
		results = append(results, result)
	}
	return results
}
