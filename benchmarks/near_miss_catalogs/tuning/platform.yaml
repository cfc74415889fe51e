# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  deploy_service: [Deploy service, Deploys a version of a service to staging or production.]
  scale_up: [Scale up cluster, Adds worker nodes to a Kubernetes cluster.]
  create_backup: [Create database backup, Takes a snapshot of a Postgres database and stores it in object storage.]
  issue_certificate: [Issue TLS certificate, Requests and installs a TLS certificate for a domain.]
  log_search: [Log search, "Full-text search over application logs by service, time and level."]
  block_ip: [Block IP address, Adds an IP address to the firewall's deny list.]
  create_repo: [Create repository, Creates a Git repository from a template and sets up branch protection.]
  cost_report: [Cloud cost report, Breaks down monthly cloud spending by team and service.]
  vuln_scan: [Vulnerability scanner, Scans container images for known CVEs.]
  page_oncall: [Page on-call, Pages the engineer who is on call for a service.]
  encrypt_file: [Encrypt file, Encrypts a file with a managed key.]
  release_notes: [Write release notes, Drafts release notes from the merged pull requests.]
  enable_flag: [Enable feature flag, Turns a feature flag on for a share of users.]
  csv_to_json: [CSV to JSON, Converts a CSV file into JSON records.]
  explain_error: [Explain stack trace, Explains an error message or stack trace and its likely cause.]
  proofread: [Proofreader, Corrects spelling and grammar in a text.]
  add_dns: [添加域名解析, 为域名添加一条 DNS 解析记录。]
  start_vm: [启动虚拟机, 启动一台已停止的云服务器。]
short:
  deploy to production: deploy_service
  add nodes to the cluster: scale_up
  back up a database: create_backup
  get an SSL cert: issue_certificate
  search logs: log_search
  ban an IP: block_ip
  new git repo: create_repo
  cloud spend by team: cost_report
  check an image for CVEs: vuln_scan
  alert the on-call engineer: page_oncall
  generate a changelog: release_notes
  turn on a feature flag: enable_flag
  convert csv to json: csv_to_json
  fix my grammar: proofread
  boot a virtual machine: start_vm
  备份数据库: create_backup
  加一条DNS记录: add_dns
  加密文件: encrypt_file
  roll back a deployment:
  scale down the cluster:
  restore a database:
  revoke a certificate:
  delete old logs:
  unblock an IP address:
  archive a repository:
  decrypt a file:
  disable a feature flag:
  convert json to csv:
  back up my laptop:
  删除域名解析:
  关闭虚拟机:
  恢复数据库备份:
chatty:
  QA signed off on 4.2.1 this morning, so could you push checkout-api out to prod when you get a sec?: deploy_service
  Pods have been stuck in Pending for twenty minutes, we need three more workers in eu-west.: scale_up
  I'm about to run a scary migration on the orders DB. Take a snapshot first please.: create_backup
  Someone at 203.0.113.9 is hammering our login page, can you shut them out?: block_ip
  Finance wants to know why the AWS bill jumped in March and which team is behind it.: cost_report
  Before we ship it, does the nginx:1.19 image have any known security holes?: vuln_scan
  Payments is completely down and nobody is answering on Slack. Wake up whoever is on duty.: page_oncall
  We're starting a new project called lighthouse and need somewhere to put the code.: create_repo
  Can you find every ERROR line that the auth service wrote between 2 and 3 last night?: log_search
  测试环境那台服务器昨晚被关了，现在要用，麻烦帮忙开一下机。: start_vm
  新官网下周上线，请把 www 这个域名指向 198.51.100.7。: add_dns
  We dropped the users table by accident! Bring the database back from last night's backup.:
  Turns out 203.0.113.9 is our own office. Please take it off the deny list.:
  The new checkout is throwing errors for everyone, switch that feature flag off right now.:
  Nobody has touched the old-website repository in years, go ahead and delete it.:
  Traffic is back to normal after the sale, so remove the extra nodes from the cluster.:
  I'm on call next week but I'll be on holiday. Swap my shift with Lena's.:
  那台测试用的虚拟机已经不用了，帮我把它销毁吧。:
quoting:
  "Proofread this: 'We will deployed the service to production tomorow and take a database backup first.'": proofread
  'What does this error mean? "x509: certificate has expired or is not yet valid"': explain_error
  "Check the spelling in the following: Please block this IP adress on the firewal, it keeps scaning us.": proofread
  帮我改一下这句话的语法错误：“我们明天启动虚拟机了已经，然后添加域名解析。”: proofread
  "Translate into French: 'Create a repository and deploy the service.'":
  'Make this sound friendlier: "Page the on-call engineer only for real outages."':
other:
  Datenbank sichern: create_backup
  Bitte sperre diese IP-Adresse in der Firewall: block_ip
  Was hat uns die Cloud letzten Monat gekostet?: cost_report
  Datei verschluesseln: encrypt_file
  desplegar el servicio en produccion: deploy_service
  buscar errores en los registros de la aplicación: log_search
  necesito un certificado TLS para mi dominio: issue_certificate
  crear un repositorio nuevo: create_repo
  tolong cadangkan basis data: create_backup
  pindai kerentanan pada image kontainer: vuln_scan
  nyalakan mesin virtual: start_vm
  buatkan catatan rilis: release_notes
  Zertifikat widerrufen:
  Repository löschen:
  desbloquear una direccion IP:
  restaurar la base de datos:
  matikan mesin virtual:
  hapus cadangan basis data:
