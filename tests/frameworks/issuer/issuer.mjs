// An OpenID provider at which clients register themselves, and whose access tokens are JWTs for the resource asked for.
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  scopes: ["openid", "offline_access", "agents"],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: () => ({ scope: "agents", accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: () => ({ role: "reader", call_namespaces: ["default"] }),
});
provider.listen(port, "127.0.0.1");
