//! Pastes a fix's Java into a host class, compiles it with every warning as an error, and runs it.
//!
//! A host is a class with the variables that the fix assumes, and the line `// FIX` where it goes.
//! It fails by throwing. The JDK is the one on PATH, as for Maven, since some libraries need 17.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::fixes::offered::Offered;
use crate::support::java;

const PLACE: &str = "// FIX";

pub struct Program {
    folder: TempDir,
    classpath: String,
    class: String,
}

impl Program {
    /// Against the libraries of a module of `tests/apps`.
    #[track_caller]
    pub fn with_fix(module: &str, host: &str, fix: &Offered) -> Self {
        assert!(host.contains(PLACE), "the host has no place for the fix");
        Self::compile(&java::classpath(module), &host.replace(PLACE, text_of(fix)))
    }

    #[track_caller]
    pub fn compile(classpath: &str, source: &str) -> Self {
        let declaration = source.split_once("final class ").expect("it should have a final class");
        let class = declaration.1.split(' ').next().unwrap().to_owned();
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(format!("{class}.java"));
        fs::write(&file, source).unwrap();
        let mut javac = Command::new("javac");
        // `path` and `classfile` are about the libraries' own manifests and annotations.
        javac.args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path,-classfile", "-Werror"]);
        let result = javac.args(["-proc:none", "-cp", classpath]).arg(file).output().unwrap();
        assert!(result.status.success(), "{}\n{source}", String::from_utf8_lossy(&result.stderr));
        Self { classpath: format!("{}:{classpath}", folder.path().display()), folder, class }
    }

    /// Puts a file on its class path, such as `application.properties`.
    pub fn add_resource(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Runs it to its end, and returns what it printed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let mut java = Command::new("timeout");
        java.args(["120", "java", "-XX:TieredStopAtLevel=1", "-cp", &self.classpath, &self.class]);
        let result = java.args(arguments).output().unwrap();
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
        String::from_utf8(result.stdout).unwrap().trim().to_owned()
    }
}

#[track_caller]
pub fn text_of(fix: &Offered) -> &str {
    fix.copy.as_deref().unwrap_or_else(|| panic!("there is nothing to copy: {fix:?}"))
}

/// The class path that Maven makes of a fix that is a `<dependency>`.
#[track_caller]
pub fn resolve_dependency(fix: &Offered) -> String {
    let folder = tempfile::tempdir().unwrap();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>com.example</groupId>\
         <artifactId>fix</artifactId><version>1</version>\
         <dependencies>{}</dependencies></project>",
        text_of(fix)
    );
    fs::write(folder.path().join("pom.xml"), pom).unwrap();
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "-Dmdep.outputFile=classpath"]).env_remove("JAVA_HOME");
    maven.arg("org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath");
    let result = maven.current_dir(&folder).output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stdout));
    fs::read_to_string(folder.path().join("classpath")).unwrap()
}
