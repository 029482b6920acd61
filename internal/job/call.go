package job

import (
	"encoding/json"
	"time"

	"drover/internal/plan"
)

// Verb is a method of Google's API that changes something.
type Verb string

// The verbs, under Google's names.
const (
	Insert Verb = "insert"
	Delete Verb = "delete"
	Patch  Verb = "patch"
	Update Verb = "update"
	Resize Verb = "resize"

	SetNamedPorts     Verb = "setNamedPorts"
	ApplyUpdates      Verb = "applyUpdatesToInstances"
	RecreateInstances Verb = "recreateInstances"
	DeleteInstances   Verb = "deleteInstances"
	AddInstances      Verb = "addInstances"

	InsertResizeRequest Verb = "resizeRequests.insert"
	CancelResizeRequest Verb = "resizeRequests.cancel"

	CreateInstances  Verb = "createInstances"
	AbandonInstances Verb = "abandonInstances"
	UpdateConfigs    Verb = "updatePerInstanceConfigs"
	DeleteConfigs    Verb = "deletePerInstanceConfigs"

	StartVM                Verb = "start"
	StopVM                 Verb = "stop"
	SetLabels              Verb = "setLabels"
	SetMetadata            Verb = "setMetadata"
	SetTags                Verb = "setTags"
	SetScheduling          Verb = "setScheduling"
	SetDeletionProtection  Verb = "setDeletionProtection"
	SetIAMPolicy           Verb = "setIamPolicy"
	AttachDisk             Verb = "attachDisk"
	DetachDisk             Verb = "detachDisk"
	SetDiskAutoDelete      Verb = "setDiskAutoDelete"
	AddResourcePolicies    Verb = "addResourcePolicies"
	RemoveResourcePolicies Verb = "removeResourcePolicies"
	AddAccessConfig        Verb = "addAccessConfig"
	DeleteAccessConfig     Verb = "deleteAccessConfig"
	UpdateNetworkInterface Verb = "updateNetworkInterface"

	SetSize         Verb = "setSize"
	SetAutoscaling  Verb = "setAutoscaling"
	SetManagement   Verb = "setManagement"
	CancelOperation Verb = "cancel"
	RollBackUpgrade Verb = "rollback"

	// SetProjectRoles is the setIamPolicy of the project of its target, a service account. Its Body names the roles to grant
	// and revoke. What is sent is the policy of the moment, changed in those alone.
	SetProjectRoles Verb = "setProjectRoles"

	// Record is Drover's own. It sends nothing, and writes the ledger for a resource that is as the plan says already.
	Record Verb = "record"
)

// Call is one request that changes the cloud.
type Call struct {
	Verb   Verb      `json:"verb"`
	Target plan.Link `json:"target"`
	// Body is the request as Google's REST JSON. A patch may hold null and [].
	Body json.RawMessage `json:"body,omitempty"`
	// Was is set where Google replaces a value whole, as it does a VM's labels. It is the Body as last applied. What is
	// sent is the cloud's value of the moment, with its fingerprint, changed only where Body differs from Was.
	Was json.RawMessage `json:"was,omitempty"`

	Params

	// GrowOnly leaves a group alone if it has reached Size.
	GrowOnly bool `json:"growOnly,omitempty"`
	// Disk is the attached disk that the call is about. Its DeviceName is looked up just before the call.
	Disk plan.Link `json:"disk,omitzero"`
	// NewAccount is a service account that the job has just made, which Google may refuse for some minutes.
	NewAccount string `json:"newAccount,omitempty"`

	// Records is a JSON merge patch that brings the ledger's last applied body up to date once the call has worked.
	// An insert records it in place of its Body, and a delete removes the line.
	Records json.RawMessage `json:"records,omitempty"`
	// RecordsFirst is such a patch for before the call is sent, so that the ledger knows of it even if no answer comes.
	RecordsFirst json.RawMessage `json:"recordsFirst,omitempty"`
	// RecordsIn is the line that Records is for, if not the target's.
	RecordsIn plan.Link `json:"recordsIn,omitzero"`
	// Role is that of the line which an insert writes. Promotes is set on the Record with which a successor takes over.
	Role     Role       `json:"role,omitempty"`
	Promotes *Promotion `json:"promotes,omitempty"`
	// Unowned marks an insert whose target stays out of the ledger, since it is a member's and may outlive the plan.
	Unowned bool `json:"unowned,omitempty"`
	// TargetID tells a target that is in no ledger from a later one of its name.
	TargetID uint64 `json:"targetId,omitempty"`
	// Makes lists what an insert creates beside its target: a VM's new disks.
	Makes []Byproduct `json:"makes,omitempty"`
}

// Params are the arguments that Google takes in a call's URL. Each verb has its own few.
type Params struct {
	Size               int32  `json:"size,omitempty"`
	Interface          string `json:"interface,omitempty"`
	AccessConfig       string `json:"accessConfig,omitempty"`
	DeviceName         string `json:"deviceName,omitempty"`
	UpdateMask         string `json:"updateMask,omitempty"`
	Operation          string `json:"operation,omitempty"`
	ResizeRequest      string `json:"resizeRequest,omitempty"`
	AutoDelete         bool   `json:"autoDelete,omitempty"`
	DeletionProtection bool   `json:"deletionProtection,omitempty"`
	DiscardLocalSSD    bool   `json:"discardLocalSsd,omitempty"`
}

// Byproduct is a resource that another's insert creates, with its body for the ledger.
type Byproduct struct {
	Link plan.Link       `json:"link"`
	Body json.RawMessage `json:"body"`
}

// Attempt is stored before a call is sent, and again once Google has named its operation.
type Attempt struct {
	// Call is as it is sent.
	Call      Call      `json:"call"`
	RequestID string    `json:"requestId"`
	SentAt    time.Time `json:"sentAt"`
	Tries     int       `json:"tries"`
	Operation plan.Link `json:"operation,omitzero"`
	// Previous is the target's newest operation before a call that has no request id. If the answer is lost, the call's
	// own is found after it.
	Previous plan.Link `json:"previous,omitzero"`
	// Cancelled is set once Google has been asked to cancel the operation.
	Cancelled bool `json:"cancelled,omitempty"`
}
