package policy

// A Reason says which line of the policy decided. It is stored in audit
// entries, so it never changes.
type Reason string

// The reasons, in the order in which they are tried.
const (
	OwnTool            Reason = "own_tool"
	UnknownTool        Reason = "unknown_tool"
	ConnectorDisabled  Reason = "connector_disabled"
	NotReviewed        Reason = "not_reviewed"
	RemovedByServer    Reason = "removed_by_server"
	Withheld           Reason = "withheld"
	ModeOff            Reason = "mode_off"
	OutsideAccess      Reason = "outside_tool_access"
	NotAllowed         Reason = "not_on_allowlist"
	OtherAccount       Reason = "account_not_allowed"
	MarkLapsed         Reason = "mark_lapsed"
	NotMarked          Reason = "not_marked"
	BadAccount         Reason = "bad_account"
	AmbiguousArguments Reason = "ambiguous_arguments"
	RuleDenies         Reason = "rule_denies"
	RuleAsks           Reason = "rule_asks"
	RuleFailed         Reason = "rule_failed"
	LostClaim          Reason = "lost_read_only_claim"
	ModeRuns           Reason = "mode_runs"
	StandingApproval   Reason = "standing_approval"
	RuleRuns           Reason = "rule_runs"
	UnattendedAsks     Reason = "unattended_asks"
	ModeAsks           Reason = "mode_asks"
	BindingLapsed      Reason = "binding_lapsed"
	Bound              Reason = "followup_binding"
	NotGranted         Reason = "not_granted"
	NeverUnattended    Reason = "never_unattended"
	Granted            Reason = "granted"
)

var sentences = map[Reason]string{
	OwnTool:            "Toolwicket answers this tool itself.",
	UnknownTool:        "No tool has this name.",
	ConnectorDisabled:  "The connector is disabled.",
	NotReviewed:        "The tool is new, and nobody has accepted it yet.",
	RemovedByServer:    "The server has removed the tool.",
	Withheld:           "The tool's definition is broken in a way that would make clients discard the whole list.",
	ModeOff:            "The tool is Off.",
	OutsideAccess:      "The connector's tool access leaves it out.",
	NotAllowed:         "It is not on the agent's tools allowlist.",
	OtherAccount:       "The agent is limited to other accounts.",
	MarkLapsed:         "The token is unattended, and the tool's mark lapsed when the server changed.",
	NotMarked:          "The token is unattended, and the tool is not marked for that.",
	BadAccount:         "The call does not name an account that the token may use.",
	AmbiguousArguments: "A rule and the server might read the arguments differently.",
	RuleDenies:         "An argument rule denies the call.",
	RuleAsks:           "An argument rule asks for a yes.",
	RuleFailed:         "An argument rule could not be evaluated.",
	LostClaim:          "The server has withdrawn the tool's read-only claim, and nobody has accepted that yet.",
	ModeRuns:           "The tool's mode is Runs.",
	StandingApproval:   "The tool is on the agent's approval allowlist.",
	RuleRuns:           "An argument rule approves the call.",
	UnattendedAsks:     "The token is unattended, and no standing approval covers the tool.",
	ModeAsks:           "The tool's mode is Asks first.",
	BindingLapsed:      "The follow-up's binding lapsed when the server changed.",
	Bound:              "An admin has bound the tool to the follow-up.",
	NotGranted:         "None of the connectors whose resources or prompts the agent was given has it.",
	NeverUnattended:    "An unattended token gets no resources or prompts.",
	Granted:            "The agent was given the connector's resources or prompts.",
}

// Sentence explains the decision to a person.
func (d Decision) Sentence() string {
	sentence := sentences[d.Reason]
	if sentence == "" || d.Detail == "" {
		return sentence + d.Detail
	}
	return sentence + " (" + d.Detail + ")"
}
