package policy

import (
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
)

// DecideResources decides any request for an account's resources.
func DecideResources(c Caller, account *catalog.Account) Decision {
	return decideGrant(c, c.Resources, account)
}

// DecidePrompt decides any request for a prompt.
func DecidePrompt(c Caller, prompt *catalog.Tool) Decision {
	switch {
	case prompt.Reviewed == nil:
		return Decision{Verdict: Hidden, Reason: NotReviewed}
	case prompt.Offered == nil:
		return Decision{Verdict: Hidden, Reason: RemovedByServer}
	case prompt.Reviewed.Withheld != "":
		return Decision{Verdict: Hidden, Reason: Withheld}
	}
	return decideGrant(c, c.Prompts, prompt.Account)
}

func decideGrant(c Caller, granted []string, account *catalog.Account) Decision {
	switch {
	case account.Disabled:
		return Decision{Verdict: Hidden, Reason: ConnectorDisabled}
	case !slices.Contains(granted, account.ID):
		return Decision{Verdict: Hidden, Reason: NotGranted}
	case !c.MayUse(account):
		return Decision{Verdict: Hidden, Reason: OtherAccount}
	case c.Unattended:
		return Decision{Verdict: Hidden, Reason: NeverUnattended}
	}
	return Decision{Verdict: Runs, Reason: Granted}
}
