use crate::runtime::stack::{Activity, Language};

fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn the_call_site_is_the_helper_and_its_caller() {
    let frames = lines(
        "java.util.concurrent.locks.LockSupport.park(LockSupport.java:341)
        redis.clients.util.Pool.getResource(Pool.java:49)
        com.shop.Pipes$Loan.take(Pipes.java:12)
        com.shop.Pipes.get(Pipes.java:27)
        com.shop.Cache$$EnhancerBySpringCGLIB$$1.get(Cache.java:1)
        com.shop.Cache.batchGet(Cache.java:88)",
    );
    let site = Language::named("JVM 17").read(&frames).call_site();
    assert_eq!(site.unwrap(), "Pipes$Loan.take:12 from Cache.batchGet:88");
}

#[test]
fn a_shortened_stack_waits_for_its_pool_only_if_the_pool_itself_parks() {
    let activity = |inner: &str| {
        let frames = lines(&format!(
            "sun.misc.Unsafe.park(Native Method){inner}
            org.apache.commons.pool2.impl.GenericObjectPool.borrowObject(GenericObjectPool.java:442)
            redis.clients.jedis.JedisPool.getResource(JedisPool.java:226)"
        ));
        Language::named("JVM 8").read(&frames).activity()
    };
    assert_eq!(activity(""), Activity::Waiting { has_limit: true });
    assert!(!matches!(activity("\nshop.Factory.create(Factory.java:1)"), Activity::Waiting { .. }));
}

#[test]
fn without_a_hello_only_frames_shaped_like_javas_get_its_rules() {
    let activity = |frame: &str| {
        let frames = lines(frame);
        let mut language = Language::default();
        language.learn_from(frames.iter());
        language.read(&frames).activity()
    };
    assert_eq!(activity("com.shop.Cache.get(Cache.java:88)"), Activity::Elsewhere);
    assert_eq!(activity("com.shop.CacheKt.get(Cache.kt:88)"), Activity::Elsewhere);
    for other in ["get (cache.py:88)", "main.get(cache.go:88)", "main.(*Cache).Get(0xc000010000)"] {
        assert_eq!(activity(other), Activity::Unknown, "{other}");
    }
}

#[test]
fn hello_outweighs_the_shape_of_a_frame() {
    let frames = lines("com.shop.Cache.get(Cache.java:88)");
    let mut language = Language::named("Elixir 1.18");
    language.learn_from(frames.iter());
    assert_eq!(language.read(&frames).activity(), Activity::Unknown);
}
