//! Servers that belong together: a cluster, or a primary and its replicas.

use anyhow::Result;

use super::{Server, wait_until};

const SLOTS: usize = 16_384;

pub struct Fleet {
    /// Those that began as primaries come first.
    pub servers: Vec<Server>,
    primary_count: usize,
}

impl Fleet {
    /// Slots are shared evenly, in order. Replica `n` follows primary `n % primaries`.
    pub fn cluster(primaries: usize, replicas: usize, settings: &[&str]) -> Result<Self> {
        let settings = [&["cluster-enabled yes"], settings].concat();
        let fleet = Self::start(primaries, replicas, &settings)?;
        for (index, primary) in fleet.primaries().iter().enumerate() {
            let slots: Vec<usize> =
                (index * SLOTS / primaries..(index + 1) * SLOTS / primaries).collect();
            redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots).exec(&mut primary.connect()?)?;
            primary.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1))?;
        }
        for server in &fleet.servers {
            fleet.meet_everyone(server)?;
        }
        fleet.wait_for_every_view(|view| {
            view.lines().count() == fleet.servers.len() && !view.contains("handshake")
        })?;
        for (replica, primary) in fleet.replicas().iter().zip(fleet.primaries().iter().cycle()) {
            let id: String = primary.query("CLUSTER MYID")?;
            replica.run(&format!("CLUSTER REPLICATE {id}"))?;
            // Gossip would take seconds to spread the new role.
            fleet.meet_everyone(replica)?;
        }
        fleet.wait_for_every_view(|view| {
            view.matches("slave").count() == replicas && !view.contains("handshake")
        })?;
        wait_for_text(&fleet.servers, "CLUSTER INFO", "cluster_state:ok")?;
        wait_for_text(fleet.replicas(), "INFO replication", "master_link_status:up")?;
        Ok(fleet)
    }

    pub fn standalone(replicas: usize, settings: &[&str]) -> Result<Self> {
        let fleet = Self::start(1, replicas, settings)?;
        for replica in fleet.replicas() {
            replica.run(&format!("REPLICAOF 127.0.0.1 {}", fleet.servers[0].port()))?;
        }
        wait_for_text(fleet.replicas(), "INFO replication", "master_link_status:up")?;
        Ok(fleet)
    }

    pub fn seed(&self) -> String {
        self.servers[0].address()
    }

    pub fn primaries(&self) -> &[Server] {
        &self.servers[..self.primary_count]
    }

    pub fn replicas(&self) -> &[Server] {
        &self.servers[self.primary_count..]
    }

    fn start(primary_count: usize, replicas: usize, settings: &[&str]) -> Result<Self> {
        let servers = (0..primary_count + replicas).map(|_| Server::start(settings));
        Ok(Self { servers: servers.collect::<Result<_>>()?, primary_count })
    }

    fn meet_everyone(&self, server: &Server) -> Result<()> {
        let mut meetings = redis::pipe();
        for other in self.servers.iter().filter(|other| other.port() != server.port()) {
            meetings.cmd("CLUSTER").arg("MEET").arg("127.0.0.1").arg(other.port());
        }
        meetings.cmd("PING");
        Ok(meetings.exec(&mut server.connect()?)?)
    }

    fn wait_for_every_view(&self, is_complete: impl Fn(&str) -> bool) -> Result<()> {
        self.servers.iter().try_for_each(|server| {
            wait_until("the nodes know each other", || {
                Ok(is_complete(&server.query::<String>("CLUSTER NODES")?))
            })
        })
    }
}

fn wait_for_text(servers: &[Server], command: &str, text: &str) -> Result<()> {
    servers.iter().try_for_each(|server| server.wait_for(command, text))
}
