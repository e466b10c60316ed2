package console

import (
	"github.com/toolwicket/toolwicket/internal/outbound/signin"
	"github.com/toolwicket/toolwicket/internal/work/consent"
	"github.com/toolwicket/toolwicket/internal/work/identity"
)

// A Route is one thing that the console serves.
type Route struct {
	Pattern string
	// Public routes need no session.
	Public bool

	handle func(*request) error
}

func public(pattern string, handle func(*request) error) Route  { return Route{pattern, true, handle} }
func private(pattern string, handle func(*request) error) Route { return Route{pattern, false, handle} }

// Routes lists them all. The services check the roles.
func Routes() []Route {
	return []Route{
		public("GET /static/{file}", (*request).static),
		public("GET /login", (*request).loginPage),
		public("POST /login", (*request).login),
		public("GET "+identity.SSOPath, (*request).beginSignOn),
		public("GET "+identity.SSOCallbackPath, (*request).finishSignOn),
		public("POST /logout", (*request).logout),
		public("GET /join/{token}", (*request).joinPage),
		public("POST /join/{token}", (*request).join),
		public("GET "+signin.LinkPath+"{token}", (*request).openSignIn),
		public("GET "+signin.CallbackPath, (*request).finishSignIn),
		public("GET "+signin.MetadataPath, (*request).clientMetadata),

		private("GET /{$}", (*request).home),
		private("GET "+consent.AuthorizePath, (*request).consentPage),
		private("POST "+consent.AuthorizePath, (*request).answerClient),
		private("GET /account", (*request).accountPage),
		private("POST /account/password", (*request).changePassword),
		private("POST /account/tokens", (*request).addPersonalToken),
		private("POST /account/tokens/{id}/revoke", (*request).revokePersonalToken),
		private("POST /account/grants/{id}/revoke", (*request).revokeGrant),
		private("GET /installation", (*request).installationPage),
		private("POST /installation/workspaces", (*request).addWorkspace),
		private("POST /installation/workspaces/{id}/remove", (*request).removeWorkspace),
		private("POST /installation/backup", (*request).downloadBackup),
		private("POST /installation/sso", (*request).setProvider),
		private("POST /installation/sso/remove", (*request).removeProvider),
		private("POST /installation/people/{id}", (*request).editPerson),

		private("GET /w/{workspace}/connectors", (*request).connectorsPage),
		private("GET /w/{workspace}/accounts", (*request).ownAccountsPage),
		private("POST /w/{workspace}/accounts/{name}", (*request).signOutOfConnector),
		private("GET /w/{workspace}/add", (*request).addPage),
		private("POST /w/{workspace}/add/read", (*request).readPaste),
		private("POST /w/{workspace}/add/check", (*request).checkDraft),
		private("POST /w/{workspace}/add/try", (*request).tryDraft),
		private("POST /w/{workspace}/add", (*request).addConnector),
		private("GET /w/{workspace}/starts", (*request).starts),
		private("GET /w/{workspace}/connectors/{name}", (*request).connectorPage),
		private("POST /w/{workspace}/connectors/{name}", (*request).editConnector),
		private("POST /w/{workspace}/connectors/{name}/credential", (*request).replaceCredential),
		private("POST /w/{workspace}/connectors/{name}/local", (*request).editLocal),
		private("POST /w/{workspace}/connectors/{name}/test", (*request).testConnector),
		private("POST /w/{workspace}/connectors/{name}/reprobe", (*request).reprobe),
		private("POST /w/{workspace}/connectors/{name}/accept", (*request).accept),
		private("POST /w/{workspace}/connectors/{name}/confirm-marks", (*request).confirmMarks),
		private("POST /w/{workspace}/connectors/{name}/signin", (*request).beginSignIn),
		private("POST /w/{workspace}/connectors/{name}/remove", (*request).removeConnector),
		private("POST /w/{workspace}/connectors/{name}/tools", (*request).editTools),
		private("GET /w/{workspace}/connectors/{name}/tool", (*request).toolPanel),
		private("POST /w/{workspace}/connectors/{name}/tool", (*request).editTool),
		private("POST /w/{workspace}/connectors/{name}/try", (*request).tryTool),

		private("GET /w/{workspace}/approvals", (*request).approvalsPage),
		private("POST /w/{workspace}/approvals", (*request).approvalUpdates),
		private("GET /w/{workspace}/approvals/{id}", (*request).approvalPage),
		private("POST /w/{workspace}/approvals/{id}", (*request).answer),
		private("GET /w/{workspace}/live", (*request).live),

		private("GET /w/{workspace}/agents", (*request).agentsPage),
		private("POST /w/{workspace}/agents", (*request).addAgent),
		private("GET /w/{workspace}/agents/{name}", (*request).agentPage),
		private("POST /w/{workspace}/agents/{name}", (*request).editAgent),
		private("POST /w/{workspace}/agents/{name}/config", (*request).makeConfig),
		private("POST /w/{workspace}/agents/{name}/tokens/{id}/revoke", (*request).revokeToken),
		private("POST /w/{workspace}/agents/{name}/remove", (*request).removeAgent),

		private("GET /w/{workspace}/followups", (*request).followupsPage),
		private("GET /w/{workspace}/followups/{name}/{kind}", (*request).followupPage),
		private("POST /w/{workspace}/followups/{name}/{kind}/preview", (*request).previewBinding),
		private("POST /w/{workspace}/followups/{name}/{kind}/bind", (*request).bind),
		private("POST /w/{workspace}/followups/{name}/{kind}/unbind", (*request).unbind),
		private("POST /w/{workspace}/followups/{name}/{kind}/copy", (*request).copyBinding),
		private("POST /w/{workspace}/followups/{name}/{kind}/start", (*request).startRun),
		private("GET /w/{workspace}/runs/{id}", (*request).runPage),
		private("POST /w/{workspace}/runs/{id}/ship", (*request).shipRun),
		private("POST /w/{workspace}/runs/{id}/cancel", (*request).cancelRun),

		private("GET /w/{workspace}/activity", (*request).activityPage),
		private("GET /w/{workspace}/activity/export", (*request).exportActivity),

		private("GET /w/{workspace}/settings", (*request).limitsPage),
		private("POST /w/{workspace}/settings", (*request).setSetting),
		private("GET /w/{workspace}/settings/notices", (*request).noticesPage),
		private("POST /w/{workspace}/settings/notices", (*request).addChannel),
		private("POST /w/{workspace}/settings/notices/{name}", (*request).editChannel),
		private("GET /w/{workspace}/settings/members", (*request).membersPage),
		private("POST /w/{workspace}/settings/members/{id}", (*request).editMember),
		private("POST /w/{workspace}/settings/invitations", (*request).invite),
		private("POST /w/{workspace}/settings/invitations/{id}/cancel", (*request).cancelInvitation),
		private("GET /w/{workspace}/settings/services", (*request).servicesPage),
		private("POST /w/{workspace}/settings/services", (*request).editServiceToken),
		private("POST /w/{workspace}/settings/returns", (*request).editReturnAddress),
		private("GET /w/{workspace}/settings/config", (*request).configPage),
		private("GET /w/{workspace}/settings/config/export", (*request).exportConfig),
		private("POST /w/{workspace}/settings/config", (*request).applyConfig),
		private("GET /w/{workspace}/settings/doctor", (*request).doctorPage),
		private("GET /w/{workspace}/settings/hosts", (*request).hostsPage),
		private("POST /w/{workspace}/settings/hosts", (*request).editHost),
	}
}
