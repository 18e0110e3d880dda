# A title completes "This process ...". After a change, run `python -m crosshunt.rules`.
title: Downloads a file
id: 40cfb4d5-8761-57ba-abe0-a07ab7fb2105
level: medium
tags: [attack.t1105]
logsource: {category: command}
detection:
  selection:
    Command|contains: [downloadstring, downloadfile, downloaddata, invoke-webrequest, 'iwr ', curl, wget, 'fetch ', certutil, msxml2.]
    Command|re|i: 'download(string|file|data)|invoke-webrequest|\b(iwr|curl|wget|fetch)(\.exe)?"?\s.*(https?|ftp)://|certutil.*(urlcache|verifyctl)|msxml2\.(server)?xmlhttp'
  condition: selection
falsepositives: [Installers and updates]
---
title: Has a Windows tool fetch from the web
id: 1a5b350b-4687-53ac-b30a-4ecc80d3337a
level: high
tags: [attack.t1105]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\certutil.exe', '\certreq.exe', '\desktopimgdownldr.exe', '\mpcmdrun.exe', '\replace.exe', '\expand.exe', '\extrac32.exe', '\esentutl.exe', '\finger.exe']
    CommandLine|contains: ['http://', 'https://', 'ftp://']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Transfers a file through BITS
id: 02c5de9d-79b6-55c2-a6bb-7e0d74ba6f7c
level: medium
tags: [attack.t1197]
logsource: {product: windows, category: command}
detection:
  selection:
    Command|contains: [bitsadmin, start-bitstransfer]
    Command|re|i: 'bitsadmin.*/(transfer|addfile|setnotifycmdline)|start-bitstransfer'
  condition: selection
falsepositives: [Management tools]
---
title: Connects out, though it is a program that runs code for others
id: 08646c7a-3871-59d9-85e6-91bb4f9d800a
level: medium
tags: [attack.t1071.001]
logsource: {product: windows, category: network_connection}
detection:
  selection:
    Initiated: true
    Image|endswith: ['\mshta.exe', '\regsvr32.exe', '\msbuild.exe', '\installutil.exe', '\regasm.exe', '\regsvcs.exe', '\cmstp.exe', '\wscript.exe', '\cscript.exe', '\notepad.exe', '\certutil.exe', '\wmic.exe',
      '\hh.exe']
    DestinationPort: [80, 443, 8080, 8443]
  condition: selection
falsepositives: [Installers and updates]
---
title: Talks on a web port from PowerShell or rundll32
id: 7a171136-11b9-51c3-8485-dc95906bf006
level: low
tags: [attack.t1071.001]
logsource: {product: windows, category: network_connection}
detection:
  selection:
    Initiated: true
    Image|endswith: ['\powershell.exe', '\pwsh.exe', '\rundll32.exe']
    DestinationPort: [80, 443, 8080, 8443]
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Joins a shell to a raw socket
id: 8ac2635f-3ef7-5660-b17b-85823b413e4e
level: high
tags: [attack.t1095]
logsource: {category: command}
detection:
  selection:
    Command|contains: ['/dev/tcp/', '/dev/udp/', 'nc ', nc.exe, ncat, netcat, 'socat ', sockets.tcpclient, powercat]
    Command|re|i: '/dev/(tcp|udp)/|\b(nc|ncat|netcat)(\.exe)? (.* )?-[a-z]*[ec] |socat .*exec:|(?s:tcpclient.*getstream.*(iex|invoke-expression))|powercat'
  condition: selection
falsepositives: [Authorised tests]
---
title: Forwards a port
id: 23d2c92f-4039-52ac-879e-b58528c176cb
level: high
tags: [attack.t1090.001]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: '\netsh.exe'
    CommandLine|contains|all: [portproxy, ' add ']
  condition: selection
falsepositives: [Administrators and their scripts]
---
title: Opens a tunnel
id: ba5822c6-3def-5413-b54c-cd2b690de0cc
level: medium
tags: [attack.t1572]
logsource: {category: process_creation}
detection:
  selection:
    Image|endswith: ['\ssh.exe', '\plink.exe', '\ngrok.exe', '\chisel.exe', '\cloudflared.exe', '/ssh', '/ngrok', '/chisel', '/cloudflared']
    CommandLine|re|i: '\s(-[a-z]*(?-i:[RD])\s*\d|tcp\s|client\s|tunnel\s)'
  condition: selection
falsepositives: [Developers]
---
title: Is a tool for remote control
id: c399f84f-70d9-5af9-806d-462369db6a74
level: low
tags: [attack.t1219]
logsource: {product: windows, category: process_creation}
detection:
  selection:
    Image|endswith: ['\anydesk.exe', '\teamviewer.exe', '\rustdesk.exe', '\ateraagent.exe', '\screenconnect.clientservice.exe', '\tvnserver.exe', '\winvnc.exe']
  condition: selection
falsepositives: [The help desk]
