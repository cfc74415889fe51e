SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.agents (
    id text NOT NULL,
    namespace text NOT NULL,
    url text NOT NULL,
    address text NOT NULL,
    owner text NOT NULL,
    registered_at timestamp with time zone NOT NULL,
    reach integer NOT NULL,
    weight integer NOT NULL,
    labels text NOT NULL,
    draining boolean NOT NULL,
    probe text NOT NULL,
    pin_origin boolean NOT NULL,
    sent_card_digest text,
    permanent boolean NOT NULL,
    leases integer NOT NULL,
    lease_end text,
    lease_ended_at double precision,
    source_id text,
    hops integer NOT NULL,
    outcome text NOT NULL,
    reason text,
    card_digest text,
    card_url text,
    card_is_public boolean NOT NULL,
    signature text NOT NULL,
    endpoints text NOT NULL,
    guarded boolean NOT NULL,
    problems text NOT NULL,
    is_catalog boolean NOT NULL,
    status text NOT NULL
);

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE TABLE public.cards (
    digest text NOT NULL,
    card text NOT NULL,
    problems text NOT NULL,
    interfaces text NOT NULL,
    published bytea NOT NULL
);

CREATE TABLE public.changes (
    revision bigint NOT NULL,
    nonce text NOT NULL,
    previous_nonce text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    before text,
    after text
);

CREATE TABLE public.checks (
    agent_id text NOT NULL,
    host text NOT NULL,
    due_at double precision NOT NULL,
    claim text,
    asked bigint NOT NULL,
    answered bigint NOT NULL,
    checked_at double precision,
    card_source text,
    etag text
);

CREATE TABLE public.head (
    id integer NOT NULL,
    revision bigint NOT NULL,
    nonce text NOT NULL,
    crawled_at double precision NOT NULL,
    doubted_at double precision NOT NULL
);

CREATE TABLE public.history (
    agent_id text NOT NULL,
    revision bigint NOT NULL,
    kind text NOT NULL,
    at timestamp with time zone NOT NULL,
    status text NOT NULL,
    reason text,
    card_digest text,
    version text,
    changes text
);

CREATE TABLE public.leases (
    id text NOT NULL,
    agent_id text NOT NULL,
    seconds integer NOT NULL,
    expires_at double precision NOT NULL,
    lapsed boolean NOT NULL
);

CREATE TABLE public.skill_modes (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    direction text NOT NULL,
    media_type text NOT NULL
);

CREATE TABLE public.skill_tags (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    tag text NOT NULL
);

CREATE TABLE public.skills (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    name text NOT NULL,
    description text NOT NULL
);

CREATE TABLE public.tokens (
    id text NOT NULL,
    digest text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    owner text NOT NULL,
    namespaces text NOT NULL,
    read_namespaces text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    kind text NOT NULL,
    parent_id text,
    revoked boolean NOT NULL
);

CREATE TABLE public.vectors (
    model text NOT NULL,
    text_hash text NOT NULL,
    vector bytea NOT NULL
);

COPY public.agents (id, namespace, url, address, owner, registered_at, reach, weight, labels, draining, probe, pin_origin, sent_card_digest, permanent, leases, lease_end, lease_ended_at, source_id, hops, outcome, reason, card_digest, card_url, card_is_public, signature, endpoints, guarded, problems, is_catalog, status) FROM stdin;
896f95c824e735a6	default	http://127.0.0.1:35635/catalog.json	265ca01f31140e1abf134cbdcdb0a4b1	admin	2027-01-02 09:42:44.997312+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	live	It is a catalog of 1 agents, which the registry follows.	\N	\N	f	none	[]	f	[]	t	live
bf500c0e6e89f6fa	team	http://127.0.0.1:35635/changing	a7f6a01642d9f95cf3cc32e7897de431	翻译	2027-01-02 09:42:44.517062+00	1	3	{"zone":"队"}	f	task	t	\N	t	0	\N	\N	\N	0	live	\N	d3c3e379982ccf70a5cd73271a9062b39a75a435c5732a1ac8b0e0632f669979	http://127.0.0.1:35635/changing/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	live
1aa65cf1cf1addac	default	http://127.0.0.1:35635/held	93e823a77e0183d8a7f5b01abca5e897	admin	2027-01-02 09:42:44.632875+00	2	1	{}	f	reachable	f	\N	f	1	\N	\N	\N	0	live	\N	9e605f777ef71cb72ae8e3d091a508455badd355f8ed260267f9b7e516c17aab	http://127.0.0.1:35635/held/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	live
07f3ea199d455aea	default	http://127.0.0.1:35635/listed	95195169d13dedc5a419f5ebbabe6168	admin	2027-01-02 09:42:45.025264+00	2	1	{}	f	task	f	\N	f	0	\N	\N	896f95c824e735a6	1	live	\N	8b944ebf6c1369d3a768f7457f591066ee956d116120fff19bb7fc8bb48ddbc6	http://127.0.0.1:35635/listed/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	live
5087518b985dc94c	default	http://127.0.0.1:35635/left	2106b8c0fedc0e2f30206dc584f34d8e	admin	2027-01-02 09:42:44.668276+00	2	1	{}	f	task	f	\N	f	0	released	1798882964.709593	\N	0	live	\N	347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913	http://127.0.0.1:35635/left/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	down
0985b6713d0a1381	default	http://127.0.0.1:35635/lapsed	074f9d651d176b32833104a409e0d321	admin	2027-01-02 09:42:44.595227+00	2	1	{}	f	task	f	\N	f	0	lapsed	1798882971.0633433	\N	0	live	\N	8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f	http://127.0.0.1:35635/lapsed/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	down
8bba1eb80b1e6fc8	default	http://127.0.0.1:35635/drained	6bf9325e7684b9dfe42cf3bb7f86084e	admin	2027-01-02 09:42:44.722646+00	2	1	{}	t	task	f	\N	t	0	\N	\N	\N	0	live	\N	b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1	http://127.0.0.1:35635/drained/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	draining
d1fb52b864ad25d0	default	http://127.0.0.1:35635/guarded	2a9f98d601cc0493b753d9aad3bc2919	admin	2027-01-02 09:42:44.834638+00	2	1	{}	f	task	f	f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae	t	0	\N	\N	\N	0	live	\N	f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae	\N	f	none	[{"url":"http://127.0.0.1:35635/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	f	live
c9798fe20e26496a	default	http://127.0.0.1:35635/dead	9e2f12aca0783cd23c1002d898f84529	admin	2027-01-02 09:42:44.870224+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	down	The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error.	72295884d3f2352d4a7882b77de8c1a41b8d7aeab960394e5367028116018d9a	http://127.0.0.1:35635/dead/.well-known/agent-card.json	f	none	[]	f	[{"severity":"error","code":"endpoint_down","path":"supportedInterfaces","message":"The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error."}]	f	down
2448cefe83fe6e3c	default	http://127.0.0.1:35635/nothing	f9a1076816272a22e87b405fca9d32ac	admin	2027-01-02 09:42:44.931819+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	invalid	No card was found: http://127.0.0.1:35635/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.	\N	\N	f	none	[]	f	[{"severity":"error","code":"card_missing","path":"","message":"No card was found: http://127.0.0.1:35635/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there."}]	f	invalid
\.

COPY public.alembic_version (version_num) FROM stdin;
0001
\.

COPY public.cards (digest, card, problems, interfaces, published) FROM stdin;
906361a4fd265dd055e14cd37a3c18b09c09086298b081605703af6e3d6eaa90	{"name":"Stub","description":"A \\"line\\"\\nbreak  and 🙂","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"translate","name":"translate","description":"Handles translate.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/changing/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a202241205c226c696e655c225c6e627265616b5c753230323820616e64205c75643833645c7564653432222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f6368616e67696e672f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20227472616e736c617465222c20226465736372697074696f6e223a202248616e646c6573207472616e736c6174652e222c202274616773223a205b2273747562225d2c20226964223a20227472616e736c617465227d5d7d
d3c3e379982ccf70a5cd73271a9062b39a75a435c5732a1ac8b0e0632f669979	{"name":"Stub","description":"A \\"line\\"\\nbreak  and 🙂","version":"2.0.0","interfaces":[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"translate","name":"translate","description":"Handles translate.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/changing/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a202241205c226c696e655c225c6e627265616b5c753230323820616e64205c75643833645c7564653432222c202276657273696f6e223a2022322e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f6368616e67696e672f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20227472616e736c617465222c20226465736372697074696f6e223a202248616e646c6573207472616e736c6174652e222c202274616773223a205b2273747562225d2c20226964223a20227472616e736c617465227d5d7d
8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"lapsed","name":"lapsed","description":"Handles lapsed.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/lapsed/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f6c61707365642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c6170736564222c20226465736372697074696f6e223a202248616e646c6573206c61707365642e222c202274616773223a205b2273747562225d2c20226964223a20226c6170736564227d5d7d
9e605f777ef71cb72ae8e3d091a508455badd355f8ed260267f9b7e516c17aab	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"held","name":"held","description":"Handles held.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/held/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f68656c642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a202268656c64222c20226465736372697074696f6e223a202248616e646c65732068656c642e222c202274616773223a205b2273747562225d2c20226964223a202268656c64227d5d7d
347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"left","name":"left","description":"Handles left.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/left/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f6c6566742f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c656674222c20226465736372697074696f6e223a202248616e646c6573206c6566742e222c202274616773223a205b2273747562225d2c20226964223a20226c656674227d5d7d
b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"drained","name":"drained","description":"Handles drained.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/drained/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f647261696e65642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a2022647261696e6564222c20226465736372697074696f6e223a202248616e646c657320647261696e65642e222c202274616773223a205b2273747562225d2c20226964223a2022647261696e6564227d5d7d
f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae	{"name":"Stub","description":"The agent Stub.","interfaces":[{"url":"http://127.0.0.1:35635/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"guarded","name":"guarded","description":"Handles guarded.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"missing_version","path":"version","message":"The card has no version, so no `version` filter will match it. Add a `version` such as 1.0.0."},{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/guarded/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a2253747562222c226465736372697074696f6e223a22546865206167656e7420537475622e222c2276657273696f6e223a22222c22737570706f72746564496e7465726661636573223a5b7b2275726c223a22687474703a2f2f3132372e302e302e313a33353633352f677561726465642f727063222c2270726f746f636f6c42696e64696e67223a224a534f4e525043222c2270726f746f636f6c56657273696f6e223a22312e30227d5d2c226361706162696c6974696573223a7b7d2c2264656661756c74496e7075744d6f646573223a5b22746578742f706c61696e225d2c2264656661756c744f75747075744d6f646573223a5b22746578742f706c61696e225d2c22736b696c6c73223a5b7b226e616d65223a2267756172646564222c226465736372697074696f6e223a2248616e646c657320677561726465642e222c2274616773223a5b2273747562225d2c226964223a2267756172646564227d5d7d
8b944ebf6c1369d3a768f7457f591066ee956d116120fff19bb7fc8bb48ddbc6	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"listed","name":"listed","description":"Handles listed.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/listed/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f6c69737465642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c6973746564222c20226465736372697074696f6e223a202248616e646c6573206c69737465642e222c202274616773223a205b2273747562225d2c20226964223a20226c6973746564227d5d7d
72295884d3f2352d4a7882b77de8c1a41b8d7aeab960394e5367028116018d9a	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:35635/dead/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"dead","name":"dead","description":"Handles dead.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:35635/dead/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:35635/dead/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33353633352f646561642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a202264656164222c20226465736372697074696f6e223a202248616e646c657320646561642e222c202274616773223a205b2273747562225d2c20226964223a202264656164227d5d7d
\.

COPY public.changes (revision, nonce, previous_nonce, at, actor, action, kind, subject, before, after) FROM stdin;
1	d0fb5ab3	085239d3	2027-01-02 09:42:44.498439+00	admin (admin-901d)	create token	token	188d2a6b6001	\N	{"id":"188d2a6b6001","digest":"dcbf28386b26032e729120295b75e71a45d7100901c29623064872fdda5533f0","name":"翻译","role":"publisher","owner":"翻译","namespaces":["team"],"read_namespaces":["*"],"created_at":"2027-01-02T09:42:44.495159Z","expires_at":"2999-01-01T00:00:00Z"}
2	f9a3cc4e	d0fb5ab3	2027-01-02 09:42:44.508309+00	registry	create token	token	33ea963a97de	\N	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T09:42:44.507908Z","kind":"generated"}
3	189d4afe	f9a3cc4e	2027-01-02 09:42:44.509783+00	token reset	revoke token	token	33ea963a97de	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T09:42:44.507908Z","kind":"generated"}	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T09:42:44.507908Z","kind":"generated","revoked":true}
4	0982ded2	189d4afe	2027-01-02 09:42:44.511208+00	registry	create token	token	947fa8708652	\N	{"id":"947fa8708652","digest":"947fa87086529f4716e0e6f23a4bd1faceab76e254a3e54957436fcab6753d62","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T09:42:44.510945Z","kind":"generated"}
5	ace712fa	0982ded2	2027-01-02 09:42:44.512714+00	admin (947fa8708652)	create link	token	e0ba31c46965	\N	{"id":"e0ba31c46965","digest":"7cd59d19942617ee46563a3b5dd462c1f16048bd76868a9a10c0dcea994f605e","name":"admin","role":"admin","owner":"admin","namespaces":["default","*"],"read_namespaces":["default","*"],"created_at":"2027-01-02T09:42:44.512200Z","expires_at":"2027-01-02T09:57:44.512200Z","kind":"link","parent_id":"947fa8708652"}
6	b65ccde8	ace712fa	2027-01-02 09:42:44.513993+00	admin (947fa8708652)	create session	token	d294326cceee	\N	{"id":"d294326cceee","digest":"3accb08215738774d94405d7be07446112c95835eb62fb3432214375ae933ca2","name":"admin","role":"admin","owner":"admin","namespaces":["default","*"],"read_namespaces":["default","*"],"created_at":"2027-01-02T09:42:44.513736Z","expires_at":"2027-01-02T21:42:44.513736Z","kind":"session","parent_id":"947fa8708652"}
7	a3b3b28f	b65ccde8	2027-01-02 09:42:44.517417+00	翻译 (188d2a6b6001)	register	agent	bf500c0e6e89f6fa	\N	{"id":"bf500c0e6e89f6fa","namespace":"team","url":"http://127.0.0.1:35635/changing","address":"a7f6a01642d9f95cf3cc32e7897de431","owner":"翻译","registered_at":"2027-01-02T09:42:44.517062Z","weight":3,"labels":{"zone":"队"},"pin_origin":true,"permanent":true}
8	8ef8289a	a3b3b28f	2027-01-02 09:42:44.525864+00	crawler	check	agent	bf500c0e6e89f6fa	{"id":"bf500c0e6e89f6fa","namespace":"team","url":"http://127.0.0.1:35635/changing","address":"a7f6a01642d9f95cf3cc32e7897de431","owner":"翻译","registered_at":"2027-01-02T09:42:44.517062Z","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"bf500c0e6e89f6fa","namespace":"team","url":"http://127.0.0.1:35635/changing","address":"a7f6a01642d9f95cf3cc32e7897de431","owner":"翻译","registered_at":"2027-01-02T09:42:44.517062Z","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"906361a4fd265dd055e14cd37a3c18b09c09086298b081605703af6e3d6eaa90","card_url":"http://127.0.0.1:35635/changing/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
9	99ae248f	8ef8289a	2027-01-02 09:42:44.562563+00	crawler	check	agent	bf500c0e6e89f6fa	{"id":"bf500c0e6e89f6fa","namespace":"team","url":"http://127.0.0.1:35635/changing","address":"a7f6a01642d9f95cf3cc32e7897de431","owner":"翻译","registered_at":"2027-01-02T09:42:44.517062Z","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"906361a4fd265dd055e14cd37a3c18b09c09086298b081605703af6e3d6eaa90","card_url":"http://127.0.0.1:35635/changing/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"bf500c0e6e89f6fa","namespace":"team","url":"http://127.0.0.1:35635/changing","address":"a7f6a01642d9f95cf3cc32e7897de431","owner":"翻译","registered_at":"2027-01-02T09:42:44.517062Z","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"d3c3e379982ccf70a5cd73271a9062b39a75a435c5732a1ac8b0e0632f669979","card_url":"http://127.0.0.1:35635/changing/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
10	26c3adc3	99ae248f	2027-01-02 09:42:44.59825+00	admin (admin-901d)	register	agent	0985b6713d0a1381	\N	{"id":"0985b6713d0a1381","namespace":"default","url":"http://127.0.0.1:35635/lapsed","address":"074f9d651d176b32833104a409e0d321","owner":"admin","registered_at":"2027-01-02T09:42:44.595227Z","reach":2,"leases":1}
11	b360b702	26c3adc3	2027-01-02 09:42:44.617394+00	crawler	check	agent	0985b6713d0a1381	{"id":"0985b6713d0a1381","namespace":"default","url":"http://127.0.0.1:35635/lapsed","address":"074f9d651d176b32833104a409e0d321","owner":"admin","registered_at":"2027-01-02T09:42:44.595227Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"0985b6713d0a1381","namespace":"default","url":"http://127.0.0.1:35635/lapsed","address":"074f9d651d176b32833104a409e0d321","owner":"admin","registered_at":"2027-01-02T09:42:44.595227Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f","card_url":"http://127.0.0.1:35635/lapsed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
12	3259e124	b360b702	2027-01-02 09:42:44.640621+00	admin (admin-901d)	register	agent	1aa65cf1cf1addac	\N	{"id":"1aa65cf1cf1addac","namespace":"default","url":"http://127.0.0.1:35635/held","address":"93e823a77e0183d8a7f5b01abca5e897","owner":"admin","registered_at":"2027-01-02T09:42:44.632875Z","reach":2,"probe":"reachable","leases":1}
13	7e564bbb	3259e124	2027-01-02 09:42:44.645479+00	crawler	check	agent	1aa65cf1cf1addac	{"id":"1aa65cf1cf1addac","namespace":"default","url":"http://127.0.0.1:35635/held","address":"93e823a77e0183d8a7f5b01abca5e897","owner":"admin","registered_at":"2027-01-02T09:42:44.632875Z","reach":2,"probe":"reachable","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"1aa65cf1cf1addac","namespace":"default","url":"http://127.0.0.1:35635/held","address":"93e823a77e0183d8a7f5b01abca5e897","owner":"admin","registered_at":"2027-01-02T09:42:44.632875Z","reach":2,"probe":"reachable","leases":1,"verdict":{"outcome":"live","card_digest":"9e605f777ef71cb72ae8e3d091a508455badd355f8ed260267f9b7e516c17aab","card_url":"http://127.0.0.1:35635/held/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
14	fa2d6117	7e564bbb	2027-01-02 09:42:44.669058+00	admin (admin-901d)	register	agent	5087518b985dc94c	\N	{"id":"5087518b985dc94c","namespace":"default","url":"http://127.0.0.1:35635/left","address":"2106b8c0fedc0e2f30206dc584f34d8e","owner":"admin","registered_at":"2027-01-02T09:42:44.668276Z","reach":2,"leases":1}
16	53d64783	64ac1559	2027-01-02 09:42:44.707037+00	admin (admin-901d)	release	agent	5087518b985dc94c	{"id":"5087518b985dc94c","namespace":"default","url":"http://127.0.0.1:35635/left","address":"2106b8c0fedc0e2f30206dc584f34d8e","owner":"admin","registered_at":"2027-01-02T09:42:44.668276Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913","card_url":"http://127.0.0.1:35635/left/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"5087518b985dc94c","namespace":"default","url":"http://127.0.0.1:35635/left","address":"2106b8c0fedc0e2f30206dc584f34d8e","owner":"admin","registered_at":"2027-01-02T09:42:44.668276Z","reach":2,"probe":"task","lease_end":"released","lease_ended_at":1798882964.709593,"verdict":{"outcome":"live","card_digest":"347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913","card_url":"http://127.0.0.1:35635/left/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
18	00e4df1a	9717e747	2027-01-02 09:42:44.754631+00	crawler	check	agent	8bba1eb80b1e6fc8	{"id":"8bba1eb80b1e6fc8","namespace":"default","url":"http://127.0.0.1:35635/drained","address":"6bf9325e7684b9dfe42cf3bb7f86084e","owner":"admin","registered_at":"2027-01-02T09:42:44.722646Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"8bba1eb80b1e6fc8","namespace":"default","url":"http://127.0.0.1:35635/drained","address":"6bf9325e7684b9dfe42cf3bb7f86084e","owner":"admin","registered_at":"2027-01-02T09:42:44.722646Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1","card_url":"http://127.0.0.1:35635/drained/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
20	7195991c	a9ae67c5	2027-01-02 09:42:44.835521+00	admin (admin-901d)	register	agent	d1fb52b864ad25d0	\N	{"id":"d1fb52b864ad25d0","namespace":"default","url":"http://127.0.0.1:35635/guarded","address":"2a9f98d601cc0493b753d9aad3bc2919","owner":"admin","registered_at":"2027-01-02T09:42:44.834638Z","reach":2,"sent_card_digest":"f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae","permanent":true}
22	eb7a0d95	666f39c5	2027-01-02 09:42:44.870708+00	admin (admin-901d)	register	agent	c9798fe20e26496a	\N	{"id":"c9798fe20e26496a","namespace":"default","url":"http://127.0.0.1:35635/dead","address":"9e2f12aca0783cd23c1002d898f84529","owner":"admin","registered_at":"2027-01-02T09:42:44.870224Z","reach":2,"permanent":true}
24	6174a034	7bad4bb3	2027-01-02 09:42:44.932424+00	admin (admin-901d)	register	agent	2448cefe83fe6e3c	\N	{"id":"2448cefe83fe6e3c","namespace":"default","url":"http://127.0.0.1:35635/nothing","address":"f9a1076816272a22e87b405fca9d32ac","owner":"admin","registered_at":"2027-01-02T09:42:44.931819Z","reach":2,"permanent":true}
26	a17d04fb	1a1cd659	2027-01-02 09:42:44.967413+00	admin (admin-901d)	register	agent	2da975eb720fa6c7	\N	{"id":"2da975eb720fa6c7","namespace":"default","url":"http://127.0.0.1:35635/removed","address":"c405a418eaf34a9187cc14d066956a4b","owner":"admin","registered_at":"2027-01-02T09:42:44.966952Z","reach":2,"permanent":true}
28	de21bbd6	26424f46	2027-01-02 09:42:44.993873+00	admin (admin-901d)	remove	agent	2da975eb720fa6c7	{"id":"2da975eb720fa6c7","namespace":"default","url":"http://127.0.0.1:35635/removed","address":"c405a418eaf34a9187cc14d066956a4b","owner":"admin","registered_at":"2027-01-02T09:42:44.966952Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"abca796470289bc3e0693705731332e2bceefd976303fff0f59418e9a3cc1588","card_url":"http://127.0.0.1:35635/removed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/removed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	\N
32	a0db734a	d007dd57	2027-01-02 09:42:45.041368+00	crawler	check	agent	07f3ea199d455aea	{"id":"07f3ea199d455aea","namespace":"default","url":"http://127.0.0.1:35635/listed","address":"95195169d13dedc5a419f5ebbabe6168","owner":"admin","registered_at":"2027-01-02T09:42:45.025264Z","reach":2,"probe":"task","source_id":"896f95c824e735a6","hops":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"07f3ea199d455aea","namespace":"default","url":"http://127.0.0.1:35635/listed","address":"95195169d13dedc5a419f5ebbabe6168","owner":"admin","registered_at":"2027-01-02T09:42:45.025264Z","reach":2,"probe":"task","source_id":"896f95c824e735a6","hops":1,"verdict":{"outcome":"live","card_digest":"8b944ebf6c1369d3a768f7457f591066ee956d116120fff19bb7fc8bb48ddbc6","card_url":"http://127.0.0.1:35635/listed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
15	64ac1559	fa2d6117	2027-01-02 09:42:44.68071+00	crawler	check	agent	5087518b985dc94c	{"id":"5087518b985dc94c","namespace":"default","url":"http://127.0.0.1:35635/left","address":"2106b8c0fedc0e2f30206dc584f34d8e","owner":"admin","registered_at":"2027-01-02T09:42:44.668276Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"5087518b985dc94c","namespace":"default","url":"http://127.0.0.1:35635/left","address":"2106b8c0fedc0e2f30206dc584f34d8e","owner":"admin","registered_at":"2027-01-02T09:42:44.668276Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913","card_url":"http://127.0.0.1:35635/left/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
17	9717e747	53d64783	2027-01-02 09:42:44.726468+00	admin (admin-901d)	register	agent	8bba1eb80b1e6fc8	\N	{"id":"8bba1eb80b1e6fc8","namespace":"default","url":"http://127.0.0.1:35635/drained","address":"6bf9325e7684b9dfe42cf3bb7f86084e","owner":"admin","registered_at":"2027-01-02T09:42:44.722646Z","reach":2,"permanent":true}
19	a9ae67c5	00e4df1a	2027-01-02 09:42:44.807485+00	admin (admin-901d)	update	agent	8bba1eb80b1e6fc8	{"id":"8bba1eb80b1e6fc8","namespace":"default","url":"http://127.0.0.1:35635/drained","address":"6bf9325e7684b9dfe42cf3bb7f86084e","owner":"admin","registered_at":"2027-01-02T09:42:44.722646Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1","card_url":"http://127.0.0.1:35635/drained/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"8bba1eb80b1e6fc8","namespace":"default","url":"http://127.0.0.1:35635/drained","address":"6bf9325e7684b9dfe42cf3bb7f86084e","owner":"admin","registered_at":"2027-01-02T09:42:44.722646Z","reach":2,"draining":true,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1","card_url":"http://127.0.0.1:35635/drained/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
21	666f39c5	7195991c	2027-01-02 09:42:44.858853+00	crawler	check	agent	d1fb52b864ad25d0	{"id":"d1fb52b864ad25d0","namespace":"default","url":"http://127.0.0.1:35635/guarded","address":"2a9f98d601cc0493b753d9aad3bc2919","owner":"admin","registered_at":"2027-01-02T09:42:44.834638Z","reach":2,"probe":"task","sent_card_digest":"f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"d1fb52b864ad25d0","namespace":"default","url":"http://127.0.0.1:35635/guarded","address":"2a9f98d601cc0493b753d9aad3bc2919","owner":"admin","registered_at":"2027-01-02T09:42:44.834638Z","reach":2,"probe":"task","sent_card_digest":"f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae","permanent":true,"verdict":{"outcome":"live","card_digest":"f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae","endpoints":[{"url":"http://127.0.0.1:35635/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
23	7bad4bb3	eb7a0d95	2027-01-02 09:42:44.894439+00	crawler	check	agent	c9798fe20e26496a	{"id":"c9798fe20e26496a","namespace":"default","url":"http://127.0.0.1:35635/dead","address":"9e2f12aca0783cd23c1002d898f84529","owner":"admin","registered_at":"2027-01-02T09:42:44.870224Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"c9798fe20e26496a","namespace":"default","url":"http://127.0.0.1:35635/dead","address":"9e2f12aca0783cd23c1002d898f84529","owner":"admin","registered_at":"2027-01-02T09:42:44.870224Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"down","reason":"The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error.","card_digest":"72295884d3f2352d4a7882b77de8c1a41b8d7aeab960394e5367028116018d9a","card_url":"http://127.0.0.1:35635/dead/.well-known/agent-card.json","problems":[{"severity":"error","code":"endpoint_down","path":"supportedInterfaces","message":"The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error."}]}}
25	1a1cd659	6174a034	2027-01-02 09:42:44.947008+00	crawler	check	agent	2448cefe83fe6e3c	{"id":"2448cefe83fe6e3c","namespace":"default","url":"http://127.0.0.1:35635/nothing","address":"f9a1076816272a22e87b405fca9d32ac","owner":"admin","registered_at":"2027-01-02T09:42:44.931819Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"2448cefe83fe6e3c","namespace":"default","url":"http://127.0.0.1:35635/nothing","address":"f9a1076816272a22e87b405fca9d32ac","owner":"admin","registered_at":"2027-01-02T09:42:44.931819Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"invalid","reason":"No card was found: http://127.0.0.1:35635/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.","problems":[{"severity":"error","code":"card_missing","path":"","message":"No card was found: http://127.0.0.1:35635/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there."}]}}
27	26424f46	a17d04fb	2027-01-02 09:42:44.978489+00	crawler	check	agent	2da975eb720fa6c7	{"id":"2da975eb720fa6c7","namespace":"default","url":"http://127.0.0.1:35635/removed","address":"c405a418eaf34a9187cc14d066956a4b","owner":"admin","registered_at":"2027-01-02T09:42:44.966952Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"2da975eb720fa6c7","namespace":"default","url":"http://127.0.0.1:35635/removed","address":"c405a418eaf34a9187cc14d066956a4b","owner":"admin","registered_at":"2027-01-02T09:42:44.966952Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"abca796470289bc3e0693705731332e2bceefd976303fff0f59418e9a3cc1588","card_url":"http://127.0.0.1:35635/removed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:35635/removed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
29	eda95135	de21bbd6	2027-01-02 09:42:45.007081+00	admin (admin-901d)	register	agent	896f95c824e735a6	\N	{"id":"896f95c824e735a6","namespace":"default","url":"http://127.0.0.1:35635/catalog.json","address":"265ca01f31140e1abf134cbdcdb0a4b1","owner":"admin","registered_at":"2027-01-02T09:42:44.997312Z","reach":2,"permanent":true}
30	dd140124	eda95135	2027-01-02 09:42:45.024948+00	catalog 896f95c824e735a6	register	agent	07f3ea199d455aea	\N	{"id":"07f3ea199d455aea","namespace":"default","url":"http://127.0.0.1:35635/listed","address":"95195169d13dedc5a419f5ebbabe6168","owner":"admin","registered_at":"2027-01-02T09:42:45.025264Z","reach":2,"source_id":"896f95c824e735a6","hops":1}
31	d007dd57	dd140124	2027-01-02 09:42:45.028486+00	crawler	check	agent	896f95c824e735a6	{"id":"896f95c824e735a6","namespace":"default","url":"http://127.0.0.1:35635/catalog.json","address":"265ca01f31140e1abf134cbdcdb0a4b1","owner":"admin","registered_at":"2027-01-02T09:42:44.997312Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"896f95c824e735a6","namespace":"default","url":"http://127.0.0.1:35635/catalog.json","address":"265ca01f31140e1abf134cbdcdb0a4b1","owner":"admin","registered_at":"2027-01-02T09:42:44.997312Z","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","reason":"It is a catalog of 1 agents, which the registry follows.","is_catalog":true}}
33	088ddc30	a0db734a	2027-01-02 09:42:51.062627+00	registry	lapse	agent	0985b6713d0a1381	{"id":"0985b6713d0a1381","namespace":"default","url":"http://127.0.0.1:35635/lapsed","address":"074f9d651d176b32833104a409e0d321","owner":"admin","registered_at":"2027-01-02T09:42:44.595227Z","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f","card_url":"http://127.0.0.1:35635/lapsed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"0985b6713d0a1381","namespace":"default","url":"http://127.0.0.1:35635/lapsed","address":"074f9d651d176b32833104a409e0d321","owner":"admin","registered_at":"2027-01-02T09:42:44.595227Z","reach":2,"probe":"task","lease_end":"lapsed","lease_ended_at":1798882971.0633433,"verdict":{"outcome":"live","card_digest":"8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f","card_url":"http://127.0.0.1:35635/lapsed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:35635/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
\.

COPY public.checks (agent_id, host, due_at, claim, asked, answered, checked_at, card_source, etag) FROM stdin;
bf500c0e6e89f6fa	127.0.0.1:35635	1798885587.8682518	\N	2	2	1798882964.5608997	http://127.0.0.1:35635/changing/.well-known/agent-card.json	\N
1aa65cf1cf1addac	127.0.0.1:35635	1798886223.8750372	\N	1	1	1798882964.645154	http://127.0.0.1:35635/held/.well-known/agent-card.json	\N
5087518b985dc94c	127.0.0.1:35635	1e+18	\N	1	1	1798882964.6803083	http://127.0.0.1:35635/left/.well-known/agent-card.json	\N
8bba1eb80b1e6fc8	127.0.0.1:35635	1798885439.2757795	\N	1	1	1798882964.7492156	http://127.0.0.1:35635/drained/.well-known/agent-card.json	\N
d1fb52b864ad25d0	127.0.0.1:35635	1798885913.6489801	\N	1	1	1798882964.852841	\N	\N
896f95c824e735a6	127.0.0.1:35635	1798886356.0790992	\N	1	1	1798882965.0272346	http://127.0.0.1:35635/catalog.json	\N
07f3ea199d455aea	127.0.0.1:35635	1798885147.7099216	\N	1	1	1798882965.0374928	http://127.0.0.1:35635/listed/.well-known/agent-card.json	\N
0985b6713d0a1381	127.0.0.1:35635	1e+18	\N	1	1	1798882964.6139462	http://127.0.0.1:35635/lapsed/.well-known/agent-card.json	\N
c9798fe20e26496a	127.0.0.1:35635	1798882983.8572445	\N	1	1	1798882971.076704	http://127.0.0.1:35635/dead/.well-known/agent-card.json	\N
2448cefe83fe6e3c	127.0.0.1:35635	1798882983.7402318	\N	1	1	1798882971.077325	\N	\N
\.

COPY public.head (id, revision, nonce, crawled_at, doubted_at) FROM stdin;
1	33	088ddc30	1798882971.5881128	0
\.

COPY public.history (agent_id, revision, kind, at, status, reason, card_digest, version, changes) FROM stdin;
bf500c0e6e89f6fa	8	card	2027-01-02 09:42:44.525864+00	live	\N	906361a4fd265dd055e14cd37a3c18b09c09086298b081605703af6e3d6eaa90	1.0.0	{"skills_added":["translate"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
bf500c0e6e89f6fa	8	status	2027-01-02 09:42:44.525864+00	live	\N	\N	\N	\N
bf500c0e6e89f6fa	9	card	2027-01-02 09:42:44.562563+00	live	\N	d3c3e379982ccf70a5cd73271a9062b39a75a435c5732a1ac8b0e0632f669979	2.0.0	{"skills_added":[],"skills_removed":[],"skills_changed":[],"name":null,"version":["1.0.0","2.0.0"],"endpoint":null,"other_fields":[]}
0985b6713d0a1381	11	card	2027-01-02 09:42:44.617394+00	live	\N	8bb29994f23064abfe0bd60d958cc7f2d0d5e2312547ff5dff351b1d4932437f	1.0.0	{"skills_added":["lapsed"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
0985b6713d0a1381	11	status	2027-01-02 09:42:44.617394+00	live	\N	\N	\N	\N
1aa65cf1cf1addac	13	card	2027-01-02 09:42:44.645479+00	live	\N	9e605f777ef71cb72ae8e3d091a508455badd355f8ed260267f9b7e516c17aab	1.0.0	{"skills_added":["held"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
1aa65cf1cf1addac	13	status	2027-01-02 09:42:44.645479+00	live	\N	\N	\N	\N
5087518b985dc94c	15	card	2027-01-02 09:42:44.68071+00	live	\N	347789f8a7c33cae26fef3191a9d32d3a1393a01e324187c210e774628fa2913	1.0.0	{"skills_added":["left"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
5087518b985dc94c	15	status	2027-01-02 09:42:44.68071+00	live	\N	\N	\N	\N
5087518b985dc94c	16	status	2027-01-02 09:42:44.707037+00	down	Its last lease was released. It returns when it registers again.	\N	\N	\N
8bba1eb80b1e6fc8	18	card	2027-01-02 09:42:44.754631+00	live	\N	b0ec269779692eb975035bb6c1f966a15db09c2de6feaf63f66b13a87964c5a1	1.0.0	{"skills_added":["drained"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
8bba1eb80b1e6fc8	18	status	2027-01-02 09:42:44.754631+00	live	\N	\N	\N	\N
8bba1eb80b1e6fc8	19	status	2027-01-02 09:42:44.807485+00	draining	It answers, but is not handed out while it is set to draining.	\N	\N	\N
d1fb52b864ad25d0	21	card	2027-01-02 09:42:44.858853+00	live	\N	f2148960f6d1801579620a5aa8208e3fce17df2b4d75bdf85faf558de48ac6ae		{"skills_added":["guarded"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
d1fb52b864ad25d0	21	status	2027-01-02 09:42:44.858853+00	live	\N	\N	\N	\N
c9798fe20e26496a	23	card	2027-01-02 09:42:44.894439+00	down	The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error.	72295884d3f2352d4a7882b77de8c1a41b8d7aeab960394e5367028116018d9a	1.0.0	{"skills_added":["dead"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
c9798fe20e26496a	23	status	2027-01-02 09:42:44.894439+00	down	The endpoint http://127.0.0.1:35635/dead/rpc answered 500, a server error.	\N	\N	\N
2448cefe83fe6e3c	25	status	2027-01-02 09:42:44.947008+00	invalid	No card was found: http://127.0.0.1:35635/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.	\N	\N	\N
896f95c824e735a6	31	status	2027-01-02 09:42:45.028486+00	live	It is a catalog of 1 agents, which the registry follows.	\N	\N	\N
07f3ea199d455aea	32	card	2027-01-02 09:42:45.041368+00	live	\N	8b944ebf6c1369d3a768f7457f591066ee956d116120fff19bb7fc8bb48ddbc6	1.0.0	{"skills_added":["listed"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[]}
07f3ea199d455aea	32	status	2027-01-02 09:42:45.041368+00	live	\N	\N	\N	\N
0985b6713d0a1381	33	status	2027-01-02 09:42:51.062627+00	down	Its last lease lapsed: no heartbeat came in time. It returns with its next heartbeat.	\N	\N	\N
\.

COPY public.leases (id, agent_id, seconds, expires_at, lapsed) FROM stdin;
1aa65cf1cf1addac.de79ffa360c3717d24ad9769	1aa65cf1cf1addac	86400	1798969364.6328752	f
0985b6713d0a1381.67be7810e11451dc281f941e	0985b6713d0a1381	5	1798882969.5952272	t
\.

COPY public.skill_modes (agent_id, skill_id, direction, media_type) FROM stdin;
bf500c0e6e89f6fa	translate	input	text/plain
bf500c0e6e89f6fa	translate	output	text/plain
0985b6713d0a1381	lapsed	input	text/plain
0985b6713d0a1381	lapsed	output	text/plain
1aa65cf1cf1addac	held	input	text/plain
1aa65cf1cf1addac	held	output	text/plain
5087518b985dc94c	left	input	text/plain
5087518b985dc94c	left	output	text/plain
8bba1eb80b1e6fc8	drained	input	text/plain
8bba1eb80b1e6fc8	drained	output	text/plain
d1fb52b864ad25d0	guarded	input	text/plain
d1fb52b864ad25d0	guarded	output	text/plain
c9798fe20e26496a	dead	input	text/plain
c9798fe20e26496a	dead	output	text/plain
07f3ea199d455aea	listed	input	text/plain
07f3ea199d455aea	listed	output	text/plain
\.

COPY public.skill_tags (agent_id, skill_id, tag) FROM stdin;
bf500c0e6e89f6fa	translate	stub
0985b6713d0a1381	lapsed	stub
1aa65cf1cf1addac	held	stub
5087518b985dc94c	left	stub
8bba1eb80b1e6fc8	drained	stub
d1fb52b864ad25d0	guarded	stub
c9798fe20e26496a	dead	stub
07f3ea199d455aea	listed	stub
\.

COPY public.skills (agent_id, skill_id, name, description) FROM stdin;
bf500c0e6e89f6fa	translate	translate	Handles translate.
0985b6713d0a1381	lapsed	lapsed	Handles lapsed.
1aa65cf1cf1addac	held	held	Handles held.
5087518b985dc94c	left	left	Handles left.
8bba1eb80b1e6fc8	drained	drained	Handles drained.
d1fb52b864ad25d0	guarded	guarded	Handles guarded.
c9798fe20e26496a	dead	dead	Handles dead.
07f3ea199d455aea	listed	listed	Handles listed.
\.

COPY public.tokens (id, digest, name, role, owner, namespaces, read_namespaces, created_at, expires_at, kind, parent_id, revoked) FROM stdin;
188d2a6b6001	dcbf28386b26032e729120295b75e71a45d7100901c29623064872fdda5533f0	翻译	publisher	翻译	["team"]	["*"]	2027-01-02 09:42:44.495159+00	2999-01-01 00:00:00+00	api	\N	f
33ea963a97de	33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4	admin	admin	admin	["default"]	[]	2027-01-02 09:42:44.507908+00	\N	generated	\N	t
947fa8708652	947fa87086529f4716e0e6f23a4bd1faceab76e254a3e54957436fcab6753d62	admin	admin	admin	["default"]	[]	2027-01-02 09:42:44.510945+00	\N	generated	\N	f
e0ba31c46965	7cd59d19942617ee46563a3b5dd462c1f16048bd76868a9a10c0dcea994f605e	admin	admin	admin	["default","*"]	["default","*"]	2027-01-02 09:42:44.5122+00	2027-01-02 09:57:44.5122+00	link	947fa8708652	f
d294326cceee	3accb08215738774d94405d7be07446112c95835eb62fb3432214375ae933ca2	admin	admin	admin	["default","*"]	["default","*"]	2027-01-02 09:42:44.513736+00	2027-01-02 21:42:44.513736+00	session	947fa8708652	f
\.

COPY public.vectors (model, text_hash, vector) FROM stdin;
model	hash	\\x0001ff
\.

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_address_key UNIQUE (address);

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (revision);

ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (agent_id);

ALTER TABLE ONLY public.head
    ADD CONSTRAINT head_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (agent_id, revision, kind);

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (model, text_hash);

CREATE INDEX agents_sent_card_digest_idx ON public.agents USING btree (sent_card_digest);

CREATE INDEX agents_source_id_idx ON public.agents USING btree (source_id);

CREATE INDEX checks_due_at_idx ON public.checks USING btree (due_at);

CREATE INDEX history_card_digest_idx ON public.history USING btree (card_digest);

CREATE INDEX leases_agent_id_idx ON public.leases USING btree (agent_id);

CREATE INDEX skill_modes_agent_id_idx ON public.skill_modes USING btree (agent_id);

CREATE INDEX skill_tags_agent_id_idx ON public.skill_tags USING btree (agent_id);

CREATE INDEX skills_agent_id_idx ON public.skills USING btree (agent_id);

ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skill_modes
    ADD CONSTRAINT skill_modes_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skill_tags
    ADD CONSTRAINT skill_tags_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skills
    ADD CONSTRAINT skills_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

